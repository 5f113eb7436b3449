// Subject holds known amounts of memory, as its standard input tells it to, and
// answers each command with one line. It builds with Go 1.19 and later.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const mib = 1 << 20

type record struct {
	next    *record
	payload [1016]byte
}

var (
	records *record
	held    [][]byte
	table   [32 * mib]byte
	sum     byte
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func touch(memory []byte) []byte {
	for i := 0; i < len(memory); i += 512 {
		memory[i] = 1
	}
	return memory
}

// newBlock is small enough to be inlined.
func newBlock[T any](count int) []T { return make([]T, count) }

//go:noinline
func holdBlocks(megabytes int) {
	for i := 0; i < megabytes; i += 8 {
		held = append(held, touch(newBlock[byte](8*mib)))
	}
}

//go:noinline
func holdRecords(megabytes int) {
	var before, now runtime.MemStats
	runtime.ReadMemStats(&before)
	for int(now.TotalAlloc) < int(before.TotalAlloc)+megabytes*mib {
		for i := 0; i < 256; i++ {
			records = &record{next: records}
			touch(records.payload[:])
		}
		runtime.ReadMemStats(&now)
	}
}

//go:noinline
func descend(depth int, bottom func()) byte {
	var frame [256]byte
	if depth == 0 {
		bottom()
		return 0
	}
	frame[depth%256] = descend(depth-1, bottom)
	return frame[(depth+1)%256]
}

func parkGoroutines(count int) {
	var parked sync.WaitGroup
	parked.Add(count)
	for i := 0; i < count; i++ {
		go descend(80, func() {
			parked.Done()
			select {}
		})
	}
	parked.Wait()
}

// samples is made once, so that reading the figures changes them little.
var samples = func() (all []metrics.Sample) {
	for _, d := range metrics.All() {
		if d.Kind == metrics.KindUint64 && (strings.HasPrefix(d.Name, "/memory/") || strings.HasPrefix(d.Name, "/gc/")) {
			all = append(all, metrics.Sample{Name: d.Name})
		}
	}
	return all
}()

func obey(command, argument string) {
	n, _ := strconv.Atoi(argument)
	switch command {
	case "blocks":
		holdBlocks(n)
	case "records":
		holdRecords(n)
	case "deep":
		descend(300, func() { holdBlocks(n) })
	case "malloc":
		holdFromC(n)
	case "mmap":
		memory, err := syscall.Mmap(-1, 0, n*mib, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		check(err)
		touch(memory)
	case "ballast":
		ballast := make([]byte, n*mib)
		// Reading maps the kernel's page of zeros, which costs nothing either.
		for i := 0; i < len(ballast)/2; i += 4096 {
			sum += ballast[i]
		}
		held = append(held, ballast)
	case "globals":
		touch(table[:n*mib])
	case "goroutines":
		parkGoroutines(n)
	case "drop":
		held, records = nil, nil
	case "gc":
		for i := 0; i < n; i++ {
			runtime.GC()
		}
	case "release":
		debug.FreeOSMemory()
	case "percent":
		debug.SetGCPercent(n)
	case "rate":
		runtime.MemProfileRate = n
	case "pprof":
		file, err := os.Create(argument)
		check(err)
		check(pprof.WriteHeapProfile(file))
		check(file.Close())
	case "metrics":
		metrics.Read(samples)
		for _, sample := range samples {
			fmt.Print(sample.Name, "=", sample.Value.Uint64(), " ")
		}
	case "pauses":
		var stats debug.GCStats
		debug.ReadGCStats(&stats)
		for i, pause := range stats.Pause {
			fmt.Print(stats.PauseEnd[i].UnixNano(), "=", pause.Nanoseconds(), " ")
		}
	default:
		panic("unknown command " + command)
	}
}

func main() {
	// Only commands start a collection, or give memory back.
	debug.SetGCPercent(-1)
	for _, line := range os.Args[1:] {
		command, argument, _ := strings.Cut(line, " ")
		obey(command, argument)
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
		command, argument, _ := strings.Cut(lines.Text(), " ")
		obey(command, argument)
	}
}
