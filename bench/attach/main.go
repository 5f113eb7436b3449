// Command attach measures, from inside a program, how long `memcensus record --heap` pauses it.
//
//	go run ./bench/attach [-runs N]
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
)

const target = 10 * time.Millisecond

// subject is a way to build and start the stopwatch.
type subject struct {
	name, compiler string
	flags, loads   []string
}

var subjects = []subject{
	{name: "glibc, full RELRO", compiler: "gcc", flags: []string{"-Wl,-z,now"}},
	{name: "jemalloc", compiler: "gcc", flags: []string{"-l:libjemalloc.so.2"}},
	{name: "musl, from a memfd", compiler: "musl-gcc"},
	{name: "with LLVM, GTK and their libraries", compiler: "gcc", loads: []string{"libLLVM-14.so.1", "libgtk-3.so.0"}},
}

func main() {
	runs := flag.Int("runs", 40, "attaches to each program, each to a new process")
	flag.Parse()
	if err := run(max(*runs, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "attach:", err)
		os.Exit(1)
	}
}

func execute(name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Dir, command.Env = testenv.Repo(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

func run(runs int) error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	memcensus, stopwatch := filepath.Join(dir, "memcensus"), filepath.Join(dir, "stopwatch")
	if err := execute("go", "build", "-o", memcensus, "./cmd/memcensus"); err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "pause in ms, %d attaches\tleast\tmedian\t90%%\tlongest\tover %v\n", runs, target)
	for _, s := range subjects {
		err := execute(s.compiler, append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-o", stopwatch, "bench/attach/testdata/stopwatch.c"}, s.flags...)...)
		pauses := make([]time.Duration, runs)
		for i := 0; i < runs && err == nil; i++ {
			pauses[i], err = measure(memcensus, exec.Command(stopwatch, s.loads...))
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "skipped %s: %v\n", s.name, err)
			continue
		}
		slices.Sort(pauses)
		within, _ := slices.BinarySearch(pauses, target+1)
		at := func(percent int) float64 { return pauses[(runs-1)*percent/100].Seconds() * 1000 }
		fmt.Fprintf(out, "%s\t%.2f\t%.2f\t%.2f\t%.2f\t%d\n", s.name, at(0), at(50), at(90), at(100), runs-within)
	}
	return out.Flush()
}

func measure(memcensus string, stopwatch *exec.Cmd) (time.Duration, error) {
	stopwatch.Stderr = os.Stderr
	output, err := stopwatch.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := stopwatch.Start(); err != nil {
		return 0, err
	}
	defer func() {
		_ = stopwatch.Process.Kill()
		_ = stopwatch.Wait()
	}()
	lines := bufio.NewScanner(output)
	if !lines.Scan() {
		return 0, errors.New("the program did not start")
	}
	if err := execute(memcensus, "record", "--heap", "--quiet", "--duration", "10ms", "-o", os.DevNull, strconv.Itoa(stopwatch.Process.Pid)); err != nil {
		return 0, err
	}
	lines.Scan()
	return time.ParseDuration(lines.Text() + "ns")
}
