//go:build linux

// Golang shows that reading a Go program from outside never pauses it, and measures
// what that costs the recorder. It exits with 1 if the program had to wait.
//
//	go run ./bench/golang
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/golang"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

const (
	heapMiB    = 1024
	stackCount = 4096
	spinTime   = 3 * time.Second
	runs       = 15
)

func main() {
	log.SetFlags(0)
	runtime.LockOSThread() // costs are this thread's CPU time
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
	binary := filepath.Join(dir, "busy")
	if output, err := exec.Command("go", "build", "-o", binary, testenv.Repo("bench", "golang", "testdata", "busy")).CombinedOutput(); err != nil {
		return fmt.Errorf("build the workload: %w\n%s", err, output)
	}
	busy, err := start(binary, strconv.Itoa(heapMiB), strconv.Itoa(stackCount))
	if err != nil {
		return err
	}
	defer busy.stop()
	other, err := start("sh", "-c", "echo; read line")
	if err != nil {
		return err
	}
	defer other.stop()
	return errors.Join(measureCosts(busy, other), measurePauses(busy))
}

type workload struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func start(command string, args ...string) (*workload, error) {
	w := &workload{Cmd: exec.Command(command, args...)}
	w.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1")
	input, inputErr := w.StdinPipe()
	output, outputErr := w.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, w.Start()); err != nil {
		return nil, err
	}
	w.input, w.output = input, bufio.NewReader(output)
	if _, err := w.output.ReadString('\n'); err != nil {
		w.stop()
		return nil, fmt.Errorf("the workload ended early; it needs 1 GiB of memory: %w", err)
	}
	return w, nil
}

func (w *workload) stop() { _, _ = w.input.Close(), w.Wait() }

var (
	light      = source.Request{Detail: model.Light}
	freshLight = source.Request{Detail: model.Light, Explicit: true}
	everything = source.Request{Detail: model.Detailed, Explicit: true}
)

func (w *workload) read(s *sourcetest.Driver, id, activity int, request source.Request) source.Result {
	proc := model.ProcessInfo{ID: model.ProcessID(id), Image: model.Image{PID: w.Process.Pid}}
	return s.Collect(context.Background(), source.Subject{Proc: proc, Sample: &model.ProcessSample{}, Activity: uint64(activity)}, request)
}

func newDriver() *sourcetest.Driver {
	return &sourcetest.Driver{Source: golang.New(sourcetest.NewHost())}
}

func checkWhole(answer source.Result) error {
	isHeap := func(n model.Node) bool { return n.Path == "go/heap" && n.Size.OrZero()>>20 >= heapMiB }
	if !slices.ContainsFunc(answer.Nodes, isHeap) || len(answer.Profiles) != 1 || len(answer.Profiles[0].Samples) < stackCount {
		return fmt.Errorf("the reading is not whole: %+v %+v", answer.Nodes, answer.Problems)
	}
	return nil
}

func measureCosts(busy, other *workload) error {
	s := newDriver()
	if err := checkWhole(busy.read(s, 1, 0, everything)); err != nil {
		return err
	}
	fmt.Printf("The recorder's CPU time, for %d MiB from %d stacks (median of %d)\n", heapMiB, stackCount, runs)
	for _, trial := range []struct {
		name string
		step func(run int)
	}{
		{"not Go: a new executable", func(int) { other.read(newDriver(), 2, 0, light) }},
		{"not Go: a new process", func(run int) { other.read(s, 10+run, 0, light) }},
		{"not Go: each later dump", func(run int) { other.read(s, 10, run, light) }},
		{"Go: the first dump, with its profile", func(int) { busy.read(newDriver(), 1, 0, everything) }},
		{"Go: counters, residency and profile", func(run int) { busy.read(s, 1, run, everything) }},
		{"Go: counters and residency", func(run int) { busy.read(s, 1, run, freshLight) }},
		{"Go: counters", func(run int) { busy.read(s, 1, run, light) }},
		{"Go: it has not run", func(int) { busy.read(s, 1, 0, light) }},
		{"the kernel's smaps_rollup, for comparison", func(int) { _, _ = os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", busy.Process.Pid)) }},
	} {
		var costs []time.Duration
		for run := range runs {
			costs = append(costs, pace.CPUCost(func() { trial.step(run) }))
		}
		slices.Sort(costs)
		fmt.Printf("  %-44s %10v\n", trial.name, costs[runs/2].Round(100*time.Nanosecond))
	}
	return nil
}

// measurePauses counts the voluntary context switches of a spinning thread. The last
// trial shows that a pause would be seen.
func measurePauses(busy *workload) error {
	s := newDriver()
	fmt.Printf("\n%-34s %6s %6s %6s %12s %14s\n", "While it spins for "+spinTime.String(), "steps", "waits", "faults", "longest gap", "turns of loop")
	for _, trial := range []struct {
		name   string
		pauses bool
		step   func() error
	}{
		{"left alone", false, func() error { time.Sleep(100 * time.Millisecond); return nil }},
		{"read in full, without rest", false, func() error { return checkWhole(busy.read(s, 1, 0, everything)) }},
		{"stopped for each reading", true, func() error {
			defer time.Sleep(10 * time.Millisecond)
			return errors.Join(busy.Process.Signal(syscall.SIGSTOP), checkWhole(busy.read(s, 1, 0, everything)), busy.Process.Signal(syscall.SIGCONT))
		}},
	} {
		if _, err := fmt.Fprintln(busy.input, spinTime.Milliseconds()); err != nil {
			return err
		}
		var steps, waits, faults, turns int
		var longest time.Duration
		for began := time.Now(); time.Since(began) < spinTime; steps++ {
			if err := trial.step(); err != nil {
				return err
			}
		}
		if _, err := fmt.Fscanln(busy.output, &waits, &faults, &longest, &turns); err != nil {
			return err
		}
		fmt.Printf("  %-32s %6d %6d %6d %12v %14d\n", trial.name, steps, waits, faults, longest.Round(time.Microsecond), turns)
		if trial.pauses != (waits > 0) {
			return fmt.Errorf("%s: the program waited %d times", trial.name, waits)
		}
	}
	return nil
}
