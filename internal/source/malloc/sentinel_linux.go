package malloc

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// sentinel has the kernel tell the shims when the recorder is stopped, frozen or killed. No
// heartbeat could, since a recorder that waits for a processor is just as silent.
//
// It is a thread asleep in nanosleep. The kernel interrupts that call on its way to stopping
// or ending the thread, and writes the remaining time into memory that the shims read.
type sentinel struct {
	thread    int
	dismissed atomic.Bool
	done      chan struct{}
}

// wakeSignal is one that Go's runtime handles and ignores.
const wakeSignal = unix.SIGURG

func startSentinel(state *wire.RecorderState) *sentinel {
	s := &sentinel{done: make(chan struct{})}
	started := make(chan struct{})
	go func() {
		defer close(s.done)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()

		// Any signal that this thread took would look like a stop.
		var blocked, earlier unix.Sigset_t
		for i := range blocked.Val {
			blocked.Val[i] = ^blocked.Val[i]
		}
		blocked.Val[0] &^= 1 << (wakeSignal - 1)
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, &earlier) // fails only for a wrong argument
		defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &earlier, nil) }()

		s.thread = unix.Gettid()
		close(started)
		for !s.dismissed.Load() {
			err := unix.Nanosleep(&unix.Timespec{Sec: math.MaxInt32}, (*unix.Timespec)(unsafe.Pointer(&state.Stopped)))
			state.MarkRunning()
			if !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	<-started
	return s
}

// dismiss returns once the kernel can no longer write to the state.
func (s *sentinel) dismiss() {
	s.dismissed.Store(true)
	for {
		// A signal that comes just before the sleep does not end it.
		_ = unix.Tgkill(os.Getpid(), s.thread, wakeSignal)
		select {
		case <-s.done:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

// stateFile shows the recorder's state to every program that can reach its socket.
type stateFile struct {
	*wire.RecorderState
	path     string
	memory   []byte
	sentinel *sentinel
}

func createStateFile(socket string) (*stateFile, error) {
	f := &stateFile{path: socket + wire.StateSuffix}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, fmt.Errorf("create the heap profiler's state: %w", err)
	}
	defer file.Close()
	_, err = file.Write(make([]byte, wire.StateBytes))
	err = errors.Join(err, file.Chmod(0o644))
	if err == nil {
		f.memory, err = unix.Mmap(int(file.Fd()), 0, wire.StateBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		os.Remove(f.path)
		return nil, fmt.Errorf("write the heap profiler's state to %s: %w", f.path, err)
	}
	f.RecorderState = wire.StateIn(f.memory)
	f.sentinel = startSentinel(f.RecorderState)
	return f, nil
}

func (f *stateFile) close() {
	f.sentinel.dismiss()
	_ = unix.Munmap(f.memory) // fails only for memory that Mmap did not return
	os.Remove(f.path)
}

// maxSentinels bounds the threads that attached processes cost the recorder.
const maxSentinels = 256

// postSentinels gives each attached group one of its own, since it may not see the state file.
func (s *Source) postSentinels() {
	posted := 0
	for _, g := range s.groups {
		if g.attached && g.arena != nil && g.sentinel == nil && posted < maxSentinels {
			g.sentinel = startSentinel(g.arena.Recorder())
		}
		if g.sentinel != nil {
			posted++
		}
	}
}
