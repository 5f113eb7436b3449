//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

const residentTargetKiB = 1024

// measureResidentCost compares a minimal program with and without the SDK.
func measureResidentCost(l *lab) error {
	plain, err := l.build("bench/clients/minimal", "")
	if err != nil {
		return err
	}
	instrumented, err := l.build("bench/clients/minimal", "sdk")
	if err != nil {
		return err
	}
	base, err := medianResident(l, plain, 0)
	if err != nil {
		return err
	}
	show("RSS of a minimal program", "%d KiB, of which %d anonymous", base.total, base.anonymous)
	var missed error
	for _, dumps := range []int{0, 1, 60} {
		with, err := medianResident(l, instrumented, dumps)
		if err != nil {
			return err
		}
		added := with.total - base.total
		show(fmt.Sprintf("  added by the SDK after %d dumps", dumps), "%d KiB, of which %d anonymous (target: %d)",
			added, with.anonymous-base.anonymous, residentTargetKiB)
		if added > residentTargetKiB {
			missed = errors.New("missed: the SDK adds more than 1 MiB of RSS")
		}
	}
	// Answering leaves a little garbage, and this program never collects any.
	long, err := medianResident(l, instrumented, 3600)
	show("  and after 3600 dumps, mostly garbage", "%d KiB", long.total-base.total)
	return errors.Join(err, missed)
}

// resident is in KiB.
type resident struct{ total, anonymous int }

// medianResident makes every tenth dump a detailed one, as a recording does.
func medianResident(l *lab, program string, dumps int) (resident, error) {
	defer l.stopAll()
	runs := make([]resident, 9)
	for i := range runs {
		pid, err := l.start(program)
		for n := 0; n < dumps && err == nil; n++ {
			detail := model.Light
			if n%10 == 0 {
				detail = model.Detailed
			}
			_, err = l.collect(pid, detail)
		}
		if err == nil {
			runs[i], err = readResident(pid)
		}
		if err != nil {
			return resident{}, err
		}
	}
	slices.SortFunc(runs, func(a, b resident) int { return a.total - b.total })
	return runs[len(runs)/2], nil
}

func readResident(pid int) (r resident, err error) {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	for line := range strings.Lines(string(rollup)) {
		_, _ = fmt.Sscanf(line, "Rss: %d", &r.total)
		_, _ = fmt.Sscanf(line, "Anonymous: %d", &r.anonymous)
	}
	return r, err
}
