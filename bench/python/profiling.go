//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/testenv"
)

// profilingTarget is the most that --heap may cost, as a ratio to the unprofiled run.
const profilingTarget = 1.10

var profiledWorkloads = []string{"records", "syntax", "web", "frames"}

// profiler is one way to run a script: the words that go before it.
type profiler struct {
	name  string
	words []string
	// once is true for one so slow that a single round shows enough.
	once bool
}

// compareProfilers prints the CPU time of each whole process tree, from its start until its profile is written.
// That of memcensus includes naming the frames, which memray leaves to its reports.
func (b *bench) compareProfilers(only string, peers bool) error {
	python := testenv.Repo(".tools", "versions", "pydata-3.13", "bin", "python3")
	memray := []string{python, "-m", "memray", "run", "-q", "-o", "memray.bin"}
	profilers := []profiler{
		{name: "unprofiled", words: []string{python}},
		{name: "run --heap", words: []string{b.memcensus, "run", "--heap", "-o", "heap.census", "--", python}},
		{name: "run", words: []string{b.memcensus, "run", "-o", "plain.census", "--", python}},
	}
	if peers {
		profilers = append(profilers,
			profiler{"memray", memray, false},
			profiler{"memray, objects", append(slices.Clone(memray), "--trace-python-allocators"), true},
			profiler{"tracemalloc", []string{python, "-X", "tracemalloc=1"}, true})
	}
	fmt.Printf("%-10s", "CPU")
	for _, p := range profilers {
		fmt.Printf("%17s", p.name)
	}
	fmt.Println()
	for _, workload := range profiledWorkloads {
		if only != "" && !slices.Contains(strings.Split(only, ","), workload) {
			continue
		}
		seconds, err := b.medianSeconds(profilers, testenv.Repo("bench", "python", "testdata", workload+".py"))
		if err != nil {
			return err
		}
		fmt.Printf("%-10s%15.2f s", workload, seconds[0])
		for _, profiled := range seconds[1:] {
			fmt.Printf("%17.2f", profiled/seconds[0])
		}
		verdict := "met"
		if seconds[1]/seconds[0] > profilingTarget {
			verdict = "MISSED"
		}
		fmt.Printf("   target for --heap %.2f: %s\n", profilingTarget, verdict)
	}
	return nil
}

// medianSeconds runs the profilers in turn, in a new order for each round.
func (b *bench) medianSeconds(profilers []profiler, script string) (medians []float64, err error) {
	runs := make([][]float64, len(profilers))
	var printed string
	for round := range b.rounds {
		for _, i := range rand.Perm(len(profilers)) {
			if profilers[i].once && round > 0 {
				continue
			}
			seconds, output, err := b.cpuSeconds(append(slices.Clone(profilers[i].words), script))
			if err != nil {
				return nil, err
			}
			if printed != "" && output != printed {
				return nil, fmt.Errorf("%s printed %q under %s, and %q before", script, output, profilers[i].name, printed)
			}
			printed, runs[i] = output, append(runs[i], seconds)
		}
	}
	for _, column := range runs {
		slices.Sort(column)
		medians = append(medians, (column[len(column)/2]+column[(len(column)-1)/2])/2)
	}
	return medians, nil
}

func (b *bench) cpuSeconds(words []string) (seconds float64, output string, err error) {
	dir, err := os.MkdirTemp(b.dir, "run-")
	if err != nil {
		return 0, "", err
	}
	defer os.RemoveAll(dir)
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), "PYTHONHASHSEED=0", "OPENBLAS_NUM_THREADS=1")
	printed, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return 0, "", fmt.Errorf("%q: %w\n%s", words, err, failure.Stderr)
	}
	if err != nil {
		return 0, "", fmt.Errorf("%w; run `make versions`", err)
	}
	return (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), string(printed), nil
}
