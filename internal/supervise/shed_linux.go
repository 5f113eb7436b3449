package supervise

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// A program's ru_maxrss starts at the RSS of the fork that became it, which here is a copy of our
// heap. That would hide the peak of a small command, from us and from itself. So the child lets go
// of all that it does not need. The pages stay mapped, and read as zeros.

// span is a range of addresses.
type span struct{ start, end uintptr }

// shedding lists the memory that the child frees before its exec. It lies in a mapping of its own.
type shedding struct {
	pageSize uintptr
	count    int
	spans    [1024]span
}

// findSpans lists our private writable memory, but for the mapping that holds the plan.
func (s *shedding) findSpans(kept span) {
	s.pageSize = uintptr(os.Getpagesize())
	file, err := os.Open("/proc/self/maps")
	if err != nil {
		return
	}
	defer file.Close()
	maps, _ := new(procfs.MapsReader).Read(file, nil)
	for _, m := range maps {
		whole := span{uintptr(m.Start), uintptr(m.End())}
		below, above := span{whole.start, min(whole.end, kept.start)}, span{max(whole.start, kept.end), whole.end}
		for _, part := range []span{below, above} {
			if m.Perms&(model.PermWrite|model.PermShared) == model.PermWrite && part.start < part.end &&
				s.count < len(s.spans) {
				s.spans[s.count] = part
				s.count++
			}
		}
	}
}

// shed frees the spans in the child, but for the stack around its own frame.
//
//go:nosplit
//go:norace
func (s *shedding) shed() {
	const frames = 2 << 10
	var here byte
	low := (uintptr(unsafe.Pointer(&here)) - frames) &^ (s.pageSize - 1)
	high := (uintptr(unsafe.Pointer(&here))+frames)&^(s.pageSize-1) + s.pageSize
	for _, part := range s.spans[:s.count] {
		if end := min(part.end, low); part.start < end {
			rawCall(unix.SYS_MADVISE, part.start, end-part.start, unix.MADV_DONTNEED, 0)
		}
		if start := max(part.start, high); start < part.end {
			rawCall(unix.SYS_MADVISE, start, part.end-start, unix.MADV_DONTNEED, 0)
		}
	}
}

// resetPeak lowers the peak RSS of a child that has shed, and returns the most that this can be at its exec.
func resetPeak(pid int) model.Amount {
	const codeStillToRun = 256 << 10
	_ = os.WriteFile(procfs.Path(pid, "clear_refs"), []byte("5"), 0)
	// Where the peak can neither be lowered nor read, as under gVisor, it is at most our own.
	peak := procfs.ParseStatus(procfs.Text(pid, "status")).HighWaterRSS.Or(procfs.OwnPeakRSS())
	return peak.Plus(model.Known(codeStillToRun))
}

// arena hands out memory that the child keeps.
type arena struct {
	memory []byte
	used   int
}

func (a *arena) take(size int) unsafe.Pointer {
	const alignment = 8
	start := a.used
	a.used += (size + alignment - 1) &^ (alignment - 1)
	return unsafe.Pointer(&a.memory[start])
}

// roomFor returns what texts takes of an arena.
func roomFor(list []string) int {
	size := 8
	for _, text := range list {
		size += len(text) + 16
	}
	return size
}

// texts copies a list in the form that execve takes.
func (a *arena) texts(list []string) []*byte {
	pointers := unsafe.Slice((**byte)(a.take(8*(len(list)+1))), len(list)+1)
	for i, text := range list {
		pointers[i] = (*byte)(a.take(len(text) + 1))
		copy(unsafe.Slice(pointers[i], len(text)), text)
	}
	return pointers
}
