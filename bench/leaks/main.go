//go:build linux

// Leaks records a corpus of leaky and healthy programs, and scores the verdicts. It exits
// with 1 if a leak passes, if a healthy program is accused, or if under 85% get a verdict.
//
//	go run ./bench/leaks
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/bench/leaks/corpus"
	"github.com/memcensus/memcensus/test/harness"
)

var (
	keep    = flag.String("keep", "", "keep the recordings in this `directory`, and use those that are there")
	tuning  = flag.Bool("tuning", false, "take the programs that the detector was developed on, in place of the held-out ones")
	only    = flag.String("only", "", "take only the cases whose names match this `pattern`")
	plain   = flag.Bool("plain", false, "record without --no-leaks, and ask for the verdict afterwards")
	busy    = flag.Int("busy", 0, "keep so many cores busy meanwhile")
	atOnce  = flag.Int("parallel", 7, "how many programs are recorded at once")
	length  = flag.Duration("length", 30*time.Second, "how long a program runs that has no length of its own")
	binary  = flag.String("memcensus", "", "use the program at this `path`, in place of building it")
	verbose = flag.Bool("v", false, "print the reason for each verdict")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	names, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	cases := corpus.HeldOut
	if *tuning {
		cases = corpus.Tuning
	}
	cases = slices.DeleteFunc(slices.Clone(cases), func(c corpus.Case) bool { return !names.MatchString(c.Name) })
	if len(cases) == 0 {
		return errors.New("no case matches")
	}
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // temporary
	memcensus := *binary
	if memcensus == "" {
		memcensus, err = harness.Build(dir)
	}
	if err := errors.Join(err, os.Chmod(dir, 0o755), os.MkdirAll(cmp.Or(*keep, dir), 0o755)); err != nil {
		return err
	}
	fileOf := func(c corpus.Case) string { return filepath.Join(cmp.Or(*keep, dir), c.Name+".census") }
	if err := recordAll(&corpus.Recorder{Memcensus: memcensus, Dir: dir, Length: *length, Plain: *plain}, cases, fileOf); err != nil {
		return err
	}
	return score(memcensus, cases, fileOf)
}

func recordAll(recorder *corpus.Recorder, cases []corpus.Case, fileOf func(corpus.Case) string) error {
	cases = slices.DeleteFunc(slices.Clone(cases), func(c corpus.Case) bool {
		_, err := os.Stat(fileOf(c))
		return err == nil
	})
	for _, c := range cases {
		if err := recorder.Build(c); err != nil {
			return err
		}
	}
	stop, err := corpus.KeepBusy(*busy)
	defer stop()
	if err != nil {
		return err
	}
	errs, slots := make([]error, len(cases)), make(chan struct{}, max(1, *atOnce))
	var group sync.WaitGroup
	for i, c := range cases {
		slots <- struct{}{}
		group.Go(func() {
			errs[i] = recorder.Record(c, fileOf(c))
			<-slots
		})
		// Runtimes are costly to start, and would starve each other's recorders.
		time.Sleep(500 * time.Millisecond)
	}
	group.Wait()
	return errors.Join(errs...)
}

func score(memcensus string, cases []corpus.Case, fileOf func(corpus.Case) string) error {
	counts, leaky, undecidedLeaks := map[corpus.Outcome]int{}, 0, 0
	for _, c := range cases {
		score, err := corpus.Judge(memcensus, c, fileOf(c))
		if err != nil {
			return err
		}
		truth := "healthy"
		counts[score.Outcome]++
		if c.Leaks() {
			truth = "leaks"
			leaky++
			if score.Outcome == corpus.Undecided {
				undecidedLeaks++
			}
		}
		fmt.Printf("%-26s %-8s %s\n", c.Name, truth, score.Outcome)
		if *verbose || score.Outcome != corpus.Placed && score.Outcome != corpus.Cleared {
			fmt.Println("   ", score.Reason)
		}
	}
	decided := len(cases) - counts[corpus.Undecided]
	fmt.Printf("\n%d leaks: %d found (%d of them placed), %d cannot tell, %d passed (target 0)\n", leaky,
		counts[corpus.Placed]+counts[corpus.Misplaced], counts[corpus.Placed], undecidedLeaks, counts[corpus.Passed])
	fmt.Printf("%d healthy: %d cleared, %d cannot tell, %d accused (target 0)\n", len(cases)-leaky,
		counts[corpus.Cleared], counts[corpus.Undecided]-undecidedLeaks, counts[corpus.Accused])
	fmt.Printf("%d of %d have a verdict (target 85%%, unless -plain)\n", decided, len(cases))
	if counts[corpus.Passed]+counts[corpus.Accused] > 0 || !*plain && decided*100 < len(cases)*85 {
		return errors.New("a target was missed")
	}
	return nil
}
