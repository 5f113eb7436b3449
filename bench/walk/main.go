//go:build linux

// Walk measures the walk of a heap of 1 GiB in blocks of 1 KiB. It exits with
// 1 if a target is missed.
//
//	go run ./bench/walk
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/source/allocator/glibc"
	"github.com/memcensus/memcensus/internal/source/allocator/jemalloc"
	"github.com/memcensus/memcensus/internal/source/allocator/mimalloc"
	"github.com/memcensus/memcensus/internal/source/allocator/tcmalloc"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

const (
	// target is the most that a walk may cost, in bare copies of the heap.
	target = 2.0
	runs   = 9
)

// mimalloc3 is where `make versions` puts a release that has each page's descriptor in the page.
var mimalloc3 = testenv.Repo(".tools", "versions", "mimalloc-3.0.1", "usr", "lib", "x86_64-linux-gnu", "libmimalloc.so.3")

// A trial times one step on testdata/blocks.c, run with args.
var trials = []struct {
	name string
	args []string
	step func(source.Subject) error
	// library, unless empty, is the allocator that takes the place of glibc's.
	library string
}{
	{"every block live", []string{"1"}, walkFinding(1 << 30), ""},
	{"every other block free", []string{"2"}, walkFinding(1 << 29), ""},
	{"one block in 64 live", []string{"64"}, walkFinding(1 << 24), ""},
	{"shared with a fork", []string{"1", "fork"}, walkFinding(1 << 30), ""},
	{"jemalloc, every block live", []string{"1"}, walkFinding(1 << 30), "libjemalloc.so.2"},
	{"jemalloc, every other block free", []string{"2"}, walkFinding(1 << 29), "libjemalloc.so.2"},
	{"mimalloc, every other block free", []string{"2"}, walkFinding(1 << 29), "libmimalloc.so.2"},
	{"mimalloc, freed by another thread", []string{"2", "thread"}, walkFinding(1 << 29), "libmimalloc.so.2"},
	{"mimalloc 3.0, every other block free", []string{"2"}, walkFinding(1 << 29), mimalloc3},
	{"tcmalloc, every block live", []string{"1"}, walkFinding(1 << 30), "libtcmalloc_minimal.so.4"},
	{"tcmalloc, every other block free", []string{"2"}, walkFinding(1 << 29), "libtcmalloc_minimal.so.4"},
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "blocks")
	if output, err := exec.Command("gcc", "-O2", "-pthread", "-o", program, testenv.Repo("bench", "walk", "testdata", "blocks.c")).CombinedOutput(); err != nil {
		return fmt.Errorf("compile the workload with gcc: %w\n%s", err, output)
	}

	bare, _, err := measure(exec.Command(program, "1"), copyHeap)
	if err != nil {
		return err
	}
	fmt.Printf("%-38s %8s %8s %8s   (median of %d; a bare copy takes %v, and the target is %v)\n",
		"1 GiB of 1 KiB blocks", "CPU", "wall", "÷ copy", runs, bare.Round(time.Millisecond), target)
	var misses []error
	for _, trial := range trials {
		workload := exec.Command(program, trial.args...)
		workload.Env = append(os.Environ(), "LD_PRELOAD="+trial.library)
		cpu, wall, err := measure(workload, trial.step)
		if err != nil {
			return fmt.Errorf("%s: %w", trial.name, err)
		}
		ratio := float64(cpu) / float64(bare)
		fmt.Printf("%-38s %8v %8v %8.2f\n", trial.name, cpu.Round(time.Millisecond), wall.Round(time.Millisecond), ratio)
		if ratio > target {
			misses = append(misses, fmt.Errorf("%s: over the target", trial.name))
		}
	}
	return errors.Join(misses...)
}

// walkFinding returns what the source adds to a dump, and checks its answer.
func walkFinding(live int64) func(source.Subject) error {
	return func(subject source.Subject) error {
		allocators := []allocator.Allocator{glibc.Allocator{}, new(jemalloc.Allocator), mimalloc.New(), tcmalloc.New()}
		driver := sourcetest.Driver{Source: allocator.New(sourcetest.NewHost(), allocators...)}
		answer := driver.Collect(context.Background(), subject, source.Request{Detail: model.Detailed, Explicit: true})
		if !slices.ContainsFunc(answer.Nodes, func(n model.Node) bool { return n.Path == model.MallocLive && n.Size.OrZero()>>20 == live>>20 }) {
			return fmt.Errorf("the walk gave %+v, and %d bytes are live", answer.Nodes, live)
		}
		return nil
	}
}

// copyHeap is the least that any reader of every header must pay the kernel.
func copyHeap(subject source.Subject) error {
	buffer := make([]byte, 256<<10)
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	for _, m := range subject.Sample.Maps {
		for at := m.Start; m.Path == "[heap]" && at < m.End(); at += uint64(len(buffer)) {
			if _, err := unix.ProcessVMReadv(subject.Proc.PID, local, []unix.RemoteIovec{{Base: uintptr(at), Len: len(buffer)}}, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func measure(workload *exec.Cmd, step func(source.Subject) error) (cpu, wall time.Duration, err error) {
	stop, err := start(workload)
	if err != nil {
		return 0, 0, err
	}
	defer stop()
	subject, err := describe(workload.Process.Pid)
	if err != nil {
		return 0, 0, err
	}
	var cpus, walls []time.Duration
	for range runs {
		began, cpuBefore := time.Now(), processCPUTime()
		if err := step(subject); err != nil {
			return 0, 0, err
		}
		cpus, walls = append(cpus, processCPUTime()-cpuBefore), append(walls, time.Since(began))
	}
	return median(cpus), median(walls), nil
}

func start(workload *exec.Cmd) (stop func(), err error) {
	input, inputErr := workload.StdinPipe()
	output, outputErr := workload.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, workload.Start()); err != nil {
		return nil, err
	}
	stop = func() { _, _ = input.Close(), workload.Wait() }
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		stop()
		return nil, fmt.Errorf("the workload ended early; it needs 1 GiB of memory: %w", err)
	}
	return stop, nil
}

func describe(pid int) (source.Subject, error) {
	group, err := linux.NewGroup(linux.Selection{PIDs: []int{pid}}, time.Now())
	if err != nil {
		return source.Subject{}, err
	}
	defer group.Close()
	var lock sync.Mutex
	lock.Lock()
	defer lock.Unlock()
	dump, _, _ := group.Dump(context.Background(), source.DumpRequest{Detail: model.Detailed, Fresh: true}, &lock)
	proc := group.Running()[0].Proc
	i := slices.IndexFunc(dump.Processes, func(p model.ProcessSample) bool { return p.Proc == proc.ID })
	if i < 0 {
		return source.Subject{}, errors.New("the workload is gone")
	}
	return source.Subject{Proc: proc, Sample: &dump.Processes[i]}, nil
}

func processCPUTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t)
	return time.Duration(t.Nano())
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
