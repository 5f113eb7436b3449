//go:build linux

// Leaks records the corpus of leaky and healthy programs, and scores the findings.
// It exits with 1 unless, in the held-out part, 90% of the leaks are found and
// placed and no healthy program is accused.
//
//	go run ./bench/leaks
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/memcensus/memcensus/bench/leaks/corpus"
	"github.com/memcensus/memcensus/test/harness"
)

var (
	keep    = flag.String("keep", "", "keep the recordings in this `directory`, and use those that are there")
	part    = flag.String("part", "", "take only the part \"tuning\" or \"held-out\"")
	only    = flag.String("only", "", "take only the cases whose names match this `pattern`")
	atOnce  = flag.Int("parallel", 7, "how many programs are recorded at once")
	length  = flag.Duration("length", 30*time.Second, "how long each program runs")
	binary  = flag.String("memcensus", "", "use the program at this `path`, in place of building it")
	unseen  = flag.Bool("record-only", false, "do not look at the findings")
	verbose = flag.Bool("v", false, "print the findings")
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
	var cases []corpus.Case
	for _, c := range corpus.Cases {
		if names.MatchString(c.Name) && (*part == "" || corpus.Part(*part) == c.Part) {
			cases = append(cases, c)
		}
	}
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
	if err := recordAll(&corpus.Recorder{Memcensus: memcensus, Dir: dir, Length: *length}, cases, fileOf); err != nil || *unseen {
		return err
	}
	_, tuningErr := score(memcensus, cases, corpus.Tuning, fileOf)
	met, err := score(memcensus, cases, corpus.HeldOut, fileOf)
	if err == nil && !met {
		err = errors.New("the held-out part missed its target")
	}
	return errors.Join(tuningErr, err)
}

func recordAll(recorder *corpus.Recorder, cases []corpus.Case, fileOf func(corpus.Case) string) error {
	errs, slots := make([]error, len(cases)), make(chan struct{}, max(1, *atOnce))
	var group sync.WaitGroup
	for i, c := range cases {
		if _, err := os.Stat(fileOf(c)); err == nil {
			continue
		}
		slots <- struct{}{}
		group.Go(func() {
			errs[i] = recorder.Record(c, fileOf(c))
			<-slots
		})
		// Runtimes are costly to start, and would starve each other's recorders.
		time.Sleep(200 * time.Millisecond)
	}
	group.Wait()
	return errors.Join(errs...)
}

// starvation warns of a recording that says more about the machine than about memcensus.
func starvation(memcensus, file string) string {
	output, _ := exec.Command(memcensus, "report", file, "--table", "dumps", "--format", "csv").Output()
	if count := bytes.Count(output, []byte(",periodic,")); count < corpus.Dumps*4/5 || count > corpus.Dumps*5/4 {
		return fmt.Sprintf("  (%d periodic dumps in place of %d: the machine was too busy)", count, corpus.Dumps)
	}
	return ""
}

func score(memcensus string, cases []corpus.Case, part corpus.Part, fileOf func(corpus.Case) string) (met bool, err error) {
	counts := map[corpus.Outcome]int{}
	var leaky, healthy int
	for _, c := range cases {
		if c.Part != part {
			continue
		}
		outcome, leaks, err := corpus.Score(memcensus, c, fileOf(c))
		if err != nil {
			return false, err
		}
		if counts[outcome]++; c.Leaks() {
			leaky++
		} else {
			healthy++
		}
		fmt.Printf("%-9s %-24s %s%s\n", part, c.Name, outcome, starvation(memcensus, fileOf(c)))
		for _, leak := range leaks {
			if *verbose || outcome != corpus.Placed {
				fmt.Println("         ", leak.Text)
			}
		}
	}
	if leaky+healthy > 0 {
		fmt.Printf("%s: %d of %d leaks found and placed (target 90%%), %d more found; %d of %d healthy programs cleared; %d accusations (target 0)\n\n",
			part, counts[corpus.Placed], leaky, counts[corpus.Misplaced], counts[corpus.Cleared], healthy, counts[corpus.Accused])
	}
	return counts[corpus.Placed]*10 >= leaky*9 && counts[corpus.Cleared] == healthy && counts[corpus.Accused] == 0, nil
}
