//go:build amd64 || arm64

package inject

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
)

// process is what can be learned of the target without stopping it.
type process struct {
	pid     int
	threads []int // those that live, the oldest first
	forked  bool
	target  *live.Process
	// memory faults in what it reads, since a loaded module may no longer have its file.
	memory target.WritableMemory
	maps   []model.Mapping
	linkage
	// trustsMasks lets the signal mask decide whether a signal frame is in use.
	trustsMasks bool
}

func openProcess(proc model.ProcessInfo, function string) (*process, error) {
	pid := proc.PID
	stat, err := procfs.ReadStat(pid)
	switch {
	case err != nil || stat.Dead():
		return nil, target.ErrExited
	case procfs.IsGVisor():
		return nil, errors.New("gVisor does not show what a thread is doing, so none can be borrowed safely; " +
			"start it with `memcensus run --heap`")
	case stat.KernelThread():
		return nil, errors.New("it is a thread of the kernel; choose a program")
	case sharesMemory(pid, stat.PPID):
		return nil, ErrBorrowed
	}
	p := &process{pid: pid, target: live.New(proc), threads: procfs.Threads(pid), forked: stat.Forked()}
	if stat.State == 'Z' {
		p.threads = slices.DeleteFunc(p.threads, func(tid int) bool { return tid == pid })
	}
	if len(p.threads) == 0 {
		return nil, target.ErrExited
	}
	p.memory, err = p.target.OpenWritable()
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, explainDenial(p.threads[0])
	case err != nil && !procfs.StillRuns(proc):
		return nil, target.ErrExited
	case err != nil:
		return nil, errThreadEnded
	}
	p.maps, err = p.target.Mappings()
	if err != nil {
		err = notNow(fmt.Sprintf("its mappings could not be read: %v", err))
	} else {
		err = p.findLinkage(function)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *process) close() { _ = p.memory.Close() }

// path returns the path of a file in /proc. It goes by a live thread, since a main thread that has
// left shows nothing.
func (p *process) path(name string) string { return procfs.Path(p.threads[0], name) }

func sharesMemory(a, b int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}

// read fills a value of fixed size from the target's memory.
func (p *process) read(address uint64, value any) bool {
	raw := make([]byte, binary.Size(value))
	if _, err := p.memory.ReadAt(raw, int64(address)); err != nil {
		return false
	}
	_, err := binary.Decode(raw, binary.LittleEndian, value)
	return err == nil
}

// readText returns the start of a C string.
func (p *process) readText(address uint64, limit int) string {
	raw := make([]byte, limit)
	n, _ := p.memory.ReadAt(raw, int64(address))
	return unix.ByteSliceToString(raw[:n])
}

func (p *process) write(address uint64, raw []byte) error {
	if _, err := p.memory.WriteAt(raw, int64(address)); err != nil {
		return fmt.Errorf("its memory could not be written (%w); %s", err, startProfiled)
	}
	return nil
}

func encode(value any) []byte {
	raw, _ := binary.Append(nil, binary.LittleEndian, value) // all of ours have a fixed size
	return raw
}
