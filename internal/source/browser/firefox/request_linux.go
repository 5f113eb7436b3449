package firefox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/helper"
)

const (
	lookMilliseconds = 25
	// retryMilliseconds is the pause after Firefox has dropped a request.
	retryMilliseconds = 1000
)

var (
	errLate = errors.New("its memory report was unfinished when time ran out, and only the part written is shown; " +
		"Firefox waits 3 minutes for a hung process, so --browser-timeout 4m gets the rest")
	errBusy = errors.New("it is still busy with an earlier memory report, " +
		"for which it waits up to 3 minutes if a process hangs")
)

// request is one report that Firefox owes.
type request struct {
	*parent
	files reportFiles
	// lock has an flock, so that two recorders do not take each other's files.
	lock *os.File
	// owed is true from the signal until the file has been removed.
	owed    bool
	sweeper *helper.Process
}

// newRequest does all that can be done before Firefox is signalled.
func newRequest(process target.Process) (*request, error) {
	p, err := verify(process)
	if err != nil {
		return nil, err
	}
	dir, err := p.openTempDir()
	if err != nil {
		p.close()
		return nil, err
	}
	r := &request{parent: p, files: reportFiles{dir: dir, PID: p.localPIDs[len(p.localPIDs)-1], UID: p.uid}}
	r.lock, err = os.Open(procfs.Path(p.pid, "fdinfo"))
	if err != nil {
		r.close()
		return nil, errEnded
	}
	return r, nil
}

// ask returns the report. With errLate it may return the part that was written.
func (r *request) ask(ctx context.Context, minimize bool) (*aboutmemory.Report, error) {
	for errors.Is(unix.Flock(int(r.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		if r.endsWithin(lookMilliseconds) {
			return nil, errEnded
		} else if ctx.Err() != nil {
			return nil, errBusy
		}
	}
	for ctx.Err() == nil {
		r.files.ignorePresent()
		if err := r.signal(minimize); err != nil {
			return nil, err
		}
		r.owed = true
		r.startSweeper()
		if report, err := r.await(ctx); !errors.Is(err, errBusy) {
			return report, err
		}
		r.endsWithin(retryMilliseconds)
	}
	return nil, errBusy
}

func (r *request) await(ctx context.Context) (*aboutmemory.Report, error) {
	for {
		ended := r.endsWithin(lookMilliseconds)
		switch progress := r.files.look(); {
		case progress.finished != "":
			report, err := r.files.parse(progress.finished)
			r.files.remove(progress.finished)
			r.owed = false
			if err != nil {
				return nil, fmt.Errorf("its memory report cannot be read: %w", err)
			}
			return report, nil
		case ended:
			r.files.removeAll()
			r.owed = false
			return nil, errEnded
		case progress.dropped:
			r.owed = false
			return nil, errBusy
		case ctx.Err() != nil:
			// Without a file there is no part to give.
			part, _ := r.files.parse(progress.unfinished)
			return part, errLate
		}
	}
}

// settle removes a late report if it has come, and reports whether none is owed now.
func (r *request) settle() bool {
	if !r.owed {
		return true
	}
	ended := r.endsWithin(0)
	switch progress := r.files.look(); {
	case ended:
		r.files.removeAll()
	case progress.finished != "":
		r.files.remove(progress.finished)
	case !progress.dropped:
		return false
	}
	r.owed = false
	return true
}

// close leaves a report that is still owed to the sweeper.
func (r *request) close() {
	if r.owed && r.sweeper != nil {
		r.sweeper.Stop()
	} else {
		r.dismissSweeper()
	}
	r.parent.close()
	_, _ = r.files.dir.Close(), r.lock.Close()
}
