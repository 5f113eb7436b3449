// Objects holds 40 MiB in the Go heap, prints what the runtime counts there, and waits for stdin to close.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

var objects [640][]byte

func main() {
	const setPtracer, anyone = 0x59616d61, ^uintptr(0) // for gcore
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, anyone, 0)
	for i := range objects {
		objects[i] = make([]byte, 64<<10)
	}
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(stats.HeapAlloc)
	_, _ = os.Stdin.Read(make([]byte, 1))
}
