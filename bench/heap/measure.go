//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// variant is one way to run a workload: the words that go before its command.
type variant []string

const recordingName = "heap.census"

var (
	plain = variant{}
	// Some versions of heaptrack take all the memory that they can get.
	heaptrack    = variant{"sh", "-c", `ulimit -v 4194304 && exec heaptrack -o trace "$@"`, "sh"}
	jemalloc     = variant{"env", "LD_PRELOAD=libjemalloc.so.2"}
	jemallocProf = func(log2Interval int) variant {
		return append(slices.Clone(jemalloc), "MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:"+strconv.Itoa(log2Interval))
	}
)

func (b *bench) recorded(flags ...string) variant {
	return slices.Concat(variant{b.memcensus, "run", "-o", recordingName}, flags, variant{"--"})
}

// result is one run.
type result struct {
	cpu float64 // seconds of user and system time, of the whole tree
	dir string  // holds what it wrote
}

func (r result) recording() string { return filepath.Join(r.dir, recordingName) }

func (b *bench) measure(v variant, w workload) (result, error) {
	dir, err := os.MkdirTemp(b.dir, "run-")
	if err != nil {
		return result{}, err
	}
	command := slices.Concat([]string(v), w.command)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "LC_ALL=C", "PYTHONMALLOC=malloc", "PYTHONHASHSEED=0", "PERL_HASH_SEED=0")
	output, err := cmd.CombinedOutput()
	if err == nil && (!strings.Contains(string(output), w.prints) || strings.Contains(string(output), "cannot be preloaded")) {
		err = errors.New("wrong output")
	}
	if err != nil {
		return result{}, fmt.Errorf("%q: %w; scripts/packages.txt lists what must be installed\n%s", command, err, output)
	}
	return result{(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), dir}, nil
}

// together runs the variants at once on one core, so that they share the
// machine's noise. It hides contention between threads.
func (b *bench) together(w workload, variants ...variant) ([]result, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	results, errs := make([]result, len(variants)), make([]error, len(variants))
	var group sync.WaitGroup
	for i, v := range variants {
		group.Go(func() { results[i], errs[i] = b.measure(append(variant{"taskset", "-c", strconv.Itoa(core)}, v...), w) })
	}
	group.Wait()
	return results, errors.Join(errs...)
}

// inTurn runs the variants one after another in a random order, on all cores.
func (b *bench) inTurn(w workload, variants ...variant) (results []result, err error) {
	results = make([]result, len(variants))
	for _, i := range rand.Perm(len(variants)) {
		results[i], err = b.measure(variants[i], w)
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

// figures are the results of one round, by name.
type figures map[string]float64

// medians runs all rounds, and returns the median of each figure.
func (b *bench) medians(round func() (figures, error)) (figures, error) {
	columns := map[string][]float64{}
	for range b.rounds {
		results, err := round()
		if err != nil {
			return nil, err
		}
		for name, figure := range results {
			columns[name] = append(columns[name], figure)
		}
	}
	medians := figures{}
	for name, column := range columns {
		slices.Sort(column)
		medians[name] = (column[len(column)/2] + column[(len(column)-1)/2]) / 2
	}
	return medians, nil
}
