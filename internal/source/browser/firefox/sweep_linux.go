package firefox

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/target/helper"
)

const (
	// sweepTimeout outlasts the 3 minutes for which Firefox waits for a hung process.
	sweepTimeout      = 10 * time.Minute
	sweepMilliseconds = 100
)

// The descriptors that a sweeper inherits.
const (
	sweptProcess = iota + 3
	sweptDir
	sweptLock
)

// sweepTask waits for a report and removes it, after the recorder has gone. Removing the
// unfinished file would not do: Firefox would still make an empty one.
var sweepTask = helper.Define("firefox-report", func(ctx context.Context, files reportFiles, report func(error)) {
	report(nil)
	<-ctx.Done()
	r := &request{parent: &parent{pidfd: sweptProcess}, files: files, lock: os.NewFile(sweptLock, "lock"), owed: true}
	r.files.dir = os.NewFile(sweptDir, "reports")
	defer r.close()
	for deadline := time.Now().Add(sweepTimeout); !r.settle(); r.endsWithin(sweepMilliseconds) {
		if time.Now().After(deadline) {
			r.files.removeAll()
			break
		}
	}
})

// startSweeper has the report that is owed removed, however the recorder ends.
func (r *request) startSweeper() {
	r.dismissSweeper()
	pidfd, err := unix.FcntlInt(uintptr(r.pidfd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	process := os.NewFile(uintptr(pidfd), "firefox")
	defer process.Close() //nolint:errcheck // nothing was written
	// Without one, the report is still removed if it comes in time.
	r.sweeper, _ = sweepTask.Start(r.files, process, r.files.dir, r.lock)
}

func (r *request) dismissSweeper() {
	if r.sweeper != nil {
		r.sweeper.Kill()
		r.sweeper = nil
	}
}
