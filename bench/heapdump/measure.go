package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/memcensus/memcensus/test/heapdump/peers"
)

// cost is what one run took. Times are seconds.
type cost struct{ cpu, wall, rssMiB float64 }

func (c cost) String() string {
	return fmt.Sprintf("%6.2f s of CPU, %6.2f s in all, %5.0f MiB", c.cpu, c.wall, c.rssMiB)
}

// measure runs a command under GNU time. A direct child of ours would start with our own peak RSS.
func (b *bench) measure(words ...string) (cost, error) {
	report := b.path("time.txt")
	command := exec.Command("time", append([]string{"-f", "%M", "-o", report}, words...)...)
	began := time.Now()
	if err := peers.Run(command); err != nil {
		return cost{}, err
	}
	state := command.ProcessState
	c := cost{cpu: (state.UserTime() + state.SystemTime()).Seconds(), wall: time.Since(began).Seconds()}
	text, err := os.ReadFile(report)
	if err == nil {
		_, err = fmt.Sscan(string(text), &c.rssMiB)
	}
	c.rssMiB /= 1024
	return c, err
}

// measureBoth alternates between two dumps, so that other load falls on both alike.
// For each it returns the run with the median CPU, and the highest RSS of any.
func (b *bench) measureBoth(small, large string) (cost, cost, error) {
	runs := map[string][]cost{}
	for range b.rounds {
		for _, file := range []string{small, large} {
			c, err := b.measure(b.path("memcensus"), "heap", file)
			if err != nil {
				return cost{}, cost{}, err
			}
			runs[file] = append(runs[file], c)
		}
	}
	return typical(runs[small]), typical(runs[large]), nil
}

func typical(runs []cost) cost {
	slices.SortFunc(runs, func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })
	median := runs[len(runs)/2]
	for _, run := range runs {
		median.rssMiB = max(median.rssMiB, run.rssMiB)
	}
	return median
}
