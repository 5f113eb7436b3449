//go:build linux

// Command heap measures what native heap profiling costs, beside heaptrack and
// jemalloc's profiler, and prints each figure with its target.
//
//	go run ./bench/heap [-rounds N] [-only churn1,python] [-part sampled|exact|linked]
//
// docs/heap-profiling.md explains the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// workload is a program with the line that it must print.
type workload struct {
	name    string
	command []string
	prints  string
	// The most that it may cost: sampled as a ratio to the plain run, exact as one
	// to heaptrack.
	sampledTarget, exactTarget float64
}

const churnPrints = "calls=8000000 bytes=2017876210 leaked=16777216 checksum=6d6fc35f27eec586"

// bench holds what all measurements share.
type bench struct {
	dir, memcensus string
	rounds         int
	workloads      []workload
}

func main() {
	rounds := flag.Int("rounds", 5, "runs of each variant; the median is shown")
	only := flag.String("only", "", "workloads to run, separated by commas")
	part := flag.String("part", "", "run only the `sampled`, the exact or the linked comparison")
	symbolsOf := flag.String("symbols-of", "", "print only the CPU seconds that naming the frames of a `recording` takes")
	flag.Parse()
	var err error
	if *symbolsOf != "" {
		err = printSymbolSeconds(*symbolsOf)
	} else {
		err = run(max(*rounds, 1), *only, *part)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench/heap:", err)
		os.Exit(1)
	}
}

func run(rounds int, only, part string) error {
	dir, err := os.MkdirTemp("", "heap-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, rounds: rounds}
	if err := b.build(); err != nil {
		return err
	}
	b.workloads = slices.DeleteFunc(b.workloads, func(w workload) bool {
		return only != "" && !slices.Contains(strings.Split(only, ","), w.name)
	})
	for _, comparison := range []struct {
		part string
		run  func() error
	}{{"sampled", b.compareSampled}, {"linked", b.compareLinked}, {"exact", b.compareExact}} {
		if part != "" && part != comparison.part {
			continue
		}
		if err := comparison.run(); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) build() (err error) {
	source := func(name string) string { return testenv.Repo("test", "workloads", name) }
	churn := filepath.Join(b.dir, "churn")
	b.memcensus, err = harness.Build(b.dir)
	if err != nil {
		return err
	}
	if err := compileChurn(churn); err != nil {
		return err
	}
	b.workloads = []workload{
		{"churn1", []string{churn, "1"}, churnPrints, 1.10, 0.25},
		{"churn2", []string{churn, "2"}, "calls=16000000 bytes=4037731740 leaked=16777216 checksum=1cd68cbf1427f399", 1.10, 0.25},
		{"python", []string{"/usr/bin/python3", source("records.py")}, "checksum=9e5b8a19", 1.05, 0.5},
		{"sqlite", []string{"sqlite3", "-lookaside", "0", "0", ":memory:", ".read '" + source("orders.sql") + "'"}, "20011|2744663", 1.05, 0.5},
		{"perl", []string{"perl", source("words.pl")}, "checksum=164332221", 1.05, 0.5},
	}
	return nil
}

func compileChurn(program string, libraries ...string) error {
	source := testenv.Repo("test", "workloads", "churn.c")
	args := append([]string{"-O2", "-g", "-fomit-frame-pointer", "-pthread", "-o", program, source}, libraries...)
	if output, err := exec.Command("gcc", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("compile churn: %w\n%s", err, output)
	}
	return nil
}
