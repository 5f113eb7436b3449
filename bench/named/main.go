//go:build linux

// Named measures how much of real programs' memory has a name, by default and under `run --heap`. It
// exits with 1 if a target is missed.
//
//	go run ./bench/named [-answers] [-only REGEXP]
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/bench/named/programs"
	"github.com/memcensus/memcensus/internal/units"
	"github.com/memcensus/memcensus/test/harness"
)

var (
	showAnswers = flag.Bool("answers", false, "print each default answer too")
	only        = flag.String("only", "", "a regular expression for the programs to run")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, dirErr := os.MkdirTemp("", "memcensus-bench-")
	defer os.RemoveAll(dir)
	wanted, err := regexp.Compile(*only)
	if err := errors.Join(dirErr, err); err != nil {
		return err
	}
	memcensus, err := harness.Build(dir)
	if err != nil {
		return err
	}
	fmt.Printf("%-20s %10s %8s %8s   (the target under --heap is %.0f%%)\n",
		"Share with a name", "footprint", "snap", "--heap", 100*programs.LeastNamed)
	var misses []error
	for _, program := range programs.All {
		if !wanted.MatchString(program.Name) {
			continue
		}
		if err := measure(memcensus, program); err != nil {
			misses = append(misses, fmt.Errorf("%s: %w", program.Name, err))
		}
	}
	return errors.Join(misses...)
}

func measure(memcensus string, program programs.Program) error {
	dir, err := os.MkdirTemp("", "mc")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	prepared, err := program.Prepare(dir)
	if err != nil {
		return err
	}
	plain, plainErr := prepared.Snap(memcensus)
	profiled, profiledErr := prepared.RunWithHeap(memcensus)
	if err := errors.Join(plainErr, profiledErr); err != nil {
		return err
	}
	fmt.Printf("%-20s %10s %7.1f%% %7.1f%%   %s\n", program.Name, units.Bytes(profiled.Footprint),
		100*plain.Share(), 100*profiled.Share(), strings.Join(program.Planted, ", "))
	if *showAnswers {
		fmt.Printf("\n%s\n%s\n", plain.Answer, profiled.Answer)
	}
	return program.Check(profiled)
}
