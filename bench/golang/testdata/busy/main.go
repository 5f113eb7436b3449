// Busy holds as many MiB as its first argument says, allocated from as many stacks as
// its second. For each line on standard input it then spins for so many milliseconds,
// and prints how often its thread waited and faulted, the longest gap in its loop, and its turns.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

var held [][]byte

// Each number takes a path of its own through these two.
//
//go:noinline
func allocate(path, size int) {
	switch {
	case path <= 1:
		block := make([]byte, size)
		for i := 0; i < size; i += 4096 {
			block[i] = 1
		}
		held = append(held, block)
	case path%2 == 0:
		allocate(path/2, size)
	default:
		detour(path/2, size)
	}
}

//go:noinline
func detour(path, size int) { allocate(path, size) }

//go:nosplit
func waitsAndFaults() (waits, faults int64) {
	const thisThread = 1
	var usage syscall.Rusage
	_, _, _ = syscall.RawSyscall(syscall.SYS_GETRUSAGE, thisThread, uintptr(unsafe.Pointer(&usage)), 0)
	return usage.Nvcsw, usage.Minflt + usage.Majflt
}

// spin is never preempted by the runtime under GODEBUG=asyncpreemptoff=1, since it
// calls only nosplit functions. So each wait is one that the kernel imposed.
//
//go:nosplit
func spin(until int64) (waits, faults, longest, turns int64) {
	waitsBefore, faultsBefore := waitsAndFaults()
	for last := nanotime(); last < until; turns++ {
		now := nanotime()
		longest, last = max(longest, now-last), now
	}
	waits, faults = waitsAndFaults()
	return waits - waitsBefore, faults - faultsBefore, longest, turns
}

func main() {
	megabytes, _ := strconv.Atoi(os.Args[1])
	stacks, _ := strconv.Atoi(os.Args[2])
	runtime.MemProfileRate = 1
	debug.SetGCPercent(-1)
	for i := range stacks {
		allocate(stacks+i, megabytes<<20/stacks)
	}
	runtime.GC()
	runtime.MemProfile(nil, false) // keeps the profiler linked
	runtime.LockOSThread()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		milliseconds, _ := strconv.Atoi(lines.Text())
		fmt.Println(spin(nanotime() + int64(time.Duration(milliseconds)*time.Millisecond)))
	}
}
