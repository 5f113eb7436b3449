package wire

import (
	"sync/atomic"
	"unsafe"
)

const (
	// StateSuffix turns the path of the recorder's socket into that of the file with its RecorderState.
	StateSuffix = ".state"
	// StateBytes is the size of that file.
	StateBytes = int(unsafe.Sizeof(RecorderState{}))
)

// RecorderState is what a shim can learn about the recorder without a system call.
type RecorderState struct {
	// Stopped is a timespec. While its seconds are not 0, no shim waits for the recorder.
	Stopped [2]atomic.Int64
	// ProvenFilters is the number of the recorder's seccomp filters, if the shim works under them.
	ProvenFilters atomic.Uint32
	// MayChangeCode is true if they also let it hook a linked-in allocator.
	MayChangeCode atomic.Bool
}

// StateIn returns the state that memory holds.
func StateIn(memory []byte) *RecorderState {
	return (*RecorderState)(unsafe.Pointer(&memory[:StateBytes][0]))
}

// MarkRunning takes back what the kernel wrote when it stopped the recorder.
func (s *RecorderState) MarkRunning() {
	if s.Stopped[0].Load() != 0 {
		s.Stopped[0].Store(0)
	}
}

// Recorder returns the state that is read by a shim which has no access to the file.
func (a *Arena) Recorder() *RecorderState { return &a.header.recorder }
