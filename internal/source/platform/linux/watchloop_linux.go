package linux

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The loop of a Watch runs while the scheduler takes its goroutine to be in one long
// system call. So nothing in this file may allocate, grow the stack or write a pointer.

// The runtime keeps these two for programs such as gVisor (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

const futexWait, futexWake = 128, 129

type watched struct {
	clock   int32
	cpuTime int64
	// For a steady process: its folder, its open statm, and the bounds of its RSS in pages.
	dir       string
	statm     descriptor
	low, high int64
}

type waitState struct {
	stop                       atomic.Uint32
	lastLook, longestGap, late int64
	loadavg                    descriptor
	lastPID                    int64

	time syscall.Timespec
	text [128]byte
}

//go:nosplit
//go:norace
func waitWhileStill(processes []watched, period, atMost int64, s *waitState) {
	entersyscallblock()
	now := s.now()
	for deadline, still := now+atMost, true; still; {
		s.time = syscall.NsecToTimespec(max(0, min(period, deadline-now)))
		_, _, errno := syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.stop)), futexWait, 0,
			uintptr(unsafe.Pointer(&s.time)), 0, 0)
		now = s.now()
		still = (errno == unix.ETIMEDOUT || errno == unix.EINTR) && now < deadline && now-s.lastLook <= s.late
		for i := 0; i < len(processes) && still; i++ {
			still = s.isStill(&processes[i])
		}
		if still {
			s.longestGap, s.lastLook = max(s.longestGap, now-s.lastLook), now
		}
	}
	exitsyscall()
}

//go:nosplit
//go:norace
func (s *waitState) isStill(p *watched) bool {
	if s.read(p.clock) == p.cpuTime {
		return true
	}
	const residentField, lastPIDField = 1, 4
	pages := s.field(p.statm, residentField)
	return pages > 0 && p.low <= pages && pages <= p.high && s.lastPID > 0 && s.field(s.loadavg, lastPIDField) == s.lastPID
}

// field returns a number from a file of one line, or 0.
//
//go:nosplit
//go:norace
func (s *waitState) field(file descriptor, index int) (value int64) {
	length, _, errno := syscall.RawSyscall6(unix.SYS_PREAD64, uintptr(file),
		uintptr(unsafe.Pointer(&s.text)), uintptr(len(s.text)), 0, 0, 0)
	for i := uintptr(0); errno == 0 && i < length && i < uintptr(len(s.text)); i++ {
		if c := s.text[i]; c == ' ' || c == '\n' {
			index--
		} else if index == 0 {
			value = value*10 + int64(c-'0')
		}
	}
	return value
}

// read returns a clock's nanoseconds, or -1 if its process is gone.
//
//go:nosplit
//go:norace
func (s *waitState) read(clock int32) int64 {
	if !readClock(clock, &s.time) {
		return -1
	}
	return int64(s.time.Sec)*1e9 + int64(s.time.Nsec) //nolint:unconvert // 32 bits on some machines
}

//go:nosplit
//go:norace
func (s *waitState) now() int64 { return s.read(unix.CLOCK_MONOTONIC) }
