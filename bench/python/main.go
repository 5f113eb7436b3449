//go:build linux

// Command python measures what memcensus costs on Python programs, and prints each figure with its target.
//
//	go run ./bench/python [-rounds N] [-only records,web] [-peers=false]
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/memcensus/memcensus/test/harness"
)

// bench holds what all measurements share.
type bench struct {
	dir, memcensus string
	rounds         int
}

func main() {
	rounds := flag.Int("rounds", 3, "runs of each variant; the median is shown")
	only := flag.String("only", "", "workloads to profile, separated by commas")
	peers := flag.Bool("peers", true, "also run memray and tracemalloc")
	flag.Parse()
	if err := run(max(*rounds, 1), *only, *peers); err != nil {
		fmt.Fprintln(os.Stderr, "bench/python:", err)
		os.Exit(1)
	}
}

func run(rounds int, only string, peers bool) error {
	dir, err := os.MkdirTemp("", "python-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, rounds: rounds}
	b.memcensus, err = harness.Build(dir)
	if err != nil {
		return err
	}
	return b.compareProfilers(only, peers)
}
