//go:build linux

// Node measures what --heap costs a Node program, beside Node's own --heap-prof, and
// how much a snapshot makes one grow.
//
//	go run ./bench/node [-runs N]
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/internal/units"
	"github.com/memcensus/memcensus/test/harness"
)

type lab struct {
	dir, memcensus string
	out            *tabwriter.Writer
}

func main() {
	runs := flag.Int("runs", 3, "interleaved runs of each command")
	flag.Parse()
	log.SetFlags(0)
	if err := run(max(*runs, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(runs int) (err error) {
	l := lab{out: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	l.dir, err = os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)
	l.memcensus, err = harness.Build(l.dir)
	if err != nil {
		return err
	}
	return errors.Join(l.compareCPU(runs), l.measureSnapshots(), l.out.Flush())
}

func (l lab) command(words ...string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = l.dir, []string{"PATH=" + os.Getenv("PATH")}
	return command
}

func script(name string) string { return testenv.Repo("bench", "node", "testdata", name) }

func (l lab) compareCPU(runs int) error {
	recorded := []string{l.memcensus, "run", "-q", "--force", "-o", "x.census", "--heap"}
	ways := []struct {
		name  string
		words []string
	}{
		{"alone", []string{"node"}},
		{"node --heap-prof, every 64 KiB", []string{"node", "--heap-prof", "--heap-prof-interval=65536"}},
		{"run --heap", append(slices.Clip(recorded), "--", "node")},
		{"run --heap-paused", append(slices.Clip(recorded), "--heap-paused", "--", "node")},
	}
	const turns = "600"
	times := map[[2]string][]float64{}
	for range runs {
		for _, way := range ways {
			for _, length := range []string{turns, "0"} {
				output, err := l.command(append(way.words, script("service.js"), length)...).Output()
				microseconds, parseErr := strconv.ParseFloat(string(bytes.TrimSpace(output)), 64)
				if err = errors.Join(err, parseErr); err != nil {
					return fmt.Errorf("%s: %w", way.name, err)
				}
				key := [2]string{way.name, length}
				times[key] = append(times[key], microseconds/1000)
			}
		}
	}
	median := func(name, length string) float64 {
		return slices.Sorted(slices.Values(times[[2]string{name, length}]))[runs/2]
	}
	fmt.Fprintf(l.out, "the program's CPU, median of %d\tservice, ms\t÷ alone\tempty script, ms\n", runs)
	for _, way := range ways {
		busy := median(way.name, turns)
		fmt.Fprintf(l.out, "%s\t%.0f\t%.2f\t%.0f\n", way.name, busy, busy/median("alone", turns), median(way.name, "0"))
	}
	return nil
}

func (l lab) measureSnapshots() error {
	fmt.Fprintln(l.out, "\na snapshot of\tV8's pages\testimate\tgrowth\tkept")
	for _, shape := range []string{"long-array", "set", "map", "weak-map", "empty-objects", "records", "long-strings", "nothing"} {
		if err := l.snapshot(shape); err != nil {
			return fmt.Errorf("%s: %w", shape, err)
		}
	}
	return nil
}

var estimate = regexp.MustCompile(`grow by up to ([^,]+)`)

func (l lab) snapshot(shape string) error {
	node := l.command("node", "--inspect-port=0", testenv.Repo("test", "workloads", "node-shapes.js"), shape)
	input, inputErr := node.StdinPipe()
	output, outputErr := node.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, node.Start()); err != nil {
		return err
	}
	defer func() { _, _ = input.Close(), node.Wait() }()
	var heap int64
	if _, err := fmt.Fscan(output, &heap); err != nil {
		return err
	}
	pid := node.Process.Pid
	before := procfs.ParseStatus(procfs.Text(pid, "status")).RSS.OrZero()
	said, err := l.command(l.memcensus, "heap", strconv.Itoa(pid), "--force", "-o", filepath.Join(l.dir, "x.heapsnapshot")).CombinedOutput()
	expected := estimate.FindSubmatch(said)
	if err != nil || expected == nil {
		return errors.Join(err, errors.New(string(said)))
	}
	after := procfs.ParseStatus(procfs.Text(pid, "status"))
	fmt.Fprintf(l.out, "%s\t%s\t%s\t%s\t%s\n", shape, units.Bytes(heap), expected[1],
		units.Bytes(after.HighWaterRSS.OrZero()-before), units.Bytes(after.RSS.OrZero()-before))
	return nil
}
