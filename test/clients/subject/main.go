//go:build linux

// Subject is the client that the tests and benchmarks observe. Its arguments are
// steps, each a word or word=value. After them it prints "ready", then takes more
// steps from its input, one a line, and ends when that does.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	memcensus "github.com/memcensus/memcensus/sdk"
)

func main() {
	runtime.MemProfileRate = 64 << 10
	for _, step := range os.Args[1:] {
		take(step)
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		take(input.Text())
		fmt.Println("ready")
	}
}

var retained [][]byte

func take(step string) {
	word, value, _ := strings.Cut(step, "=")
	number, _ := strconv.Atoi(value)
	switch word {
	case "start":
		check(memcensus.Start("worker"))
	case "stop":
		memcensus.Stop()
	case "provider":
		memcensus.Register(value, providers[value])
	case "nodes":
		memcensus.Register("many", manyNodes(number))
	case "share":
		share(int32(number))
	case "hold":
		hold(number)
	case "mark":
		memcensus.Mark(value)
	case "marks":
		for n := range number {
			memcensus.Mark(strconv.Itoa(n))
		}
	case "span":
		span := memcensus.Begin(value)
		time.Sleep(10 * time.Millisecond)
		span.End()
	case "begin":
		memcensus.Begin(value)
	case "gc":
		runtime.GC()
	case "setuid":
		check(syscall.Setuid(number))
	case "open":
		for range number {
			_, err := syscall.Dup(0)
			check(err)
		}
	case "exec":
		check(syscall.Exec("/proc/self/exe", append(os.Args[:1:1], strings.Split(value, ",")...), os.Environ()))
	case "exit":
		os.Exit(0)
	case "kill":
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	case "fault":
		go misbehave(listen(os.Getpid()), value)
	case "impersonate":
		go misbehave(listen(number), "none")
	default:
		log.Fatalf("unknown step %q", step)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var providers = map[string]memcensus.Provider{
	"cache": func(_ context.Context, r *memcensus.Report) error {
		r.Heap("cache/images", 4096).Count("images", 2).Text("level", r.Detail().String())
		r.Heap("cache/pages/"+memcensus.Private("https://example.org/a b"), 512).Text("user", memcensus.Private("ada"))
		return nil
	},
	"lua": func(_ context.Context, r *memcensus.Report) error {
		r.DeclareHeap(memcensus.Heap{Name: "lua", Parent: "go", Collected: true, Parts: []memcensus.Part{
			{Path: "tables", Role: memcensus.RoleObjects}, {Path: "spare", Role: memcensus.RoleFree},
		}})
		r.Node("lua/tables", 4096)
		memcensus.Collection("lua step", time.Millisecond, false)
		return nil
	},
	"stuck":   func(context.Context, *memcensus.Report) error { select {} },
	"panicky": func(context.Context, *memcensus.Report) error { panic("boom") },
}

func manyNodes(count int) memcensus.Provider {
	paths := make([]string, count)
	for i := range paths {
		paths[i] = fmt.Sprintf("cache/shard-%d/bucket-%d", i/32, i)
	}
	return func(_ context.Context, r *memcensus.Report) error {
		for _, path := range paths {
			r.Heap(path, 16).Count("items", 1)
		}
		return nil
	}
}

// share maps the file at descriptor 3 and claims all of it.
func share(importance int32) {
	var file syscall.Stat_t
	check(syscall.Fstat(3, &file))
	memory, err := syscall.Mmap(3, 0, int(file.Size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	check(err)
	segment, err := memcensus.SegmentOf(memory)
	check(err)
	memcensus.Register("table", func(_ context.Context, r *memcensus.Report) error {
		r.Node("table", segment.Size).In(segment, importance)
		return nil
	})
}

// hold keeps some MiB in small blocks until the process is minimized.
//
//go:noinline
func hold(mebibytes int) {
	const blockBytes = 8 << 10
	retained = make([][]byte, mebibytes<<20/blockBytes)
	for i := range retained {
		retained[i] = make([]byte, blockBytes)
		retained[i][0], retained[i][blockBytes-1] = 1, 1
	}
	memcensus.OnMinimize("retained", func(context.Context) error {
		retained = nil
		return nil
	})
}
