package linux

import (
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cpuTime returns the nanoseconds that all threads of a process have run. It
// needs no permission and no descriptor, and is the cheapest way to learn that
// a process cannot have changed.
func cpuTime(pid int) (nanoseconds int64, ok bool) {
	var t syscall.Timespec
	ok = readClock(cpuClock(pid), &t)
	return t.Nano(), ok
}

func cpuClock(pid int) int32 {
	const schedulerClock = 2
	return int32(^pid<<3 | schedulerClock)
}

//go:nosplit
//go:norace
func readClock(id int32, into *syscall.Timespec) bool {
	_, _, errno := syscall.RawSyscall6(unix.SYS_CLOCK_GETTIME, uintptr(id), uintptr(unsafe.Pointer(into)), 0, 0, 0, 0)
	return errno == 0
}

// compareAddressSpaces orders two threads by their address space, and gives 0
// if they have the same one.
func compareAddressSpaces(a, b int) (order int, ok bool) {
	const kcmpVM = 1
	result, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), kcmpVM, 0, 0, 0)
	switch {
	case errno != 0:
		return 0, false
	case result == 0:
		return 0, true
	case result == 1:
		return -1, true
	}
	return 1, true
}

var descriptorLimit = sync.OnceValue(func() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return limit.Cur
})

// openPidfd returns -1 rather than take the upper half of our descriptors. Without
// a pidfd only an exit status is lost; without a descriptor, everything.
func openPidfd(pid int) descriptor {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1
	}
	if uint64(fd) > descriptorLimit()/2 {
		descriptor(fd).close()
		return -1
	}
	return descriptor(fd)
}

// reapedStatus returns the wait status of a process that its parent has
// already reaped. Kernels before 6.15 do not keep it.
func reapedStatus(pidfd descriptor) (unix.WaitStatus, bool) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	err := unix.IoctlPidfdInfo(int(pidfd), &info)
	return unix.WaitStatus(info.Exit_code), err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
}

// ticksSinceBoot returns the present as /proc gives a process's start.
func ticksSinceBoot() uint64 {
	const tick = 10_000_000
	var t syscall.Timespec
	readClock(unix.CLOCK_BOOTTIME, &t)
	return uint64(t.Nano() / tick)
}
