//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol"
)

// symbolSeconds returns the CPU time that it takes to name a recording's frames.
// It names them again, in a process that is as fresh as the recorder was.
func symbolSeconds(path string) (float64, error) {
	output, err := exec.Command("/proc/self/exe", "-symbols-of", path).Output()
	if err != nil {
		return 0, fmt.Errorf("name the frames of %s: %w", path, err)
	}
	return strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
}

func printSymbolSeconds(path string) error {
	frames, err := framesOf(path)
	if err != nil {
		return err
	}
	start := ownCPU()
	resolver := symbol.NewResolver(nil)
	defer resolver.Close()
	for module, addresses := range frames {
		binary := resolver.Open(symbol.Location{Path: module.Path, BuildID: module.BuildID})
		for address := range addresses {
			binary.Frame(address)
		}
	}
	fmt.Println((ownCPU() - start).Seconds())
	return nil
}

func ownCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// framesOf returns the addresses in each module of the final profiles, which
// hold every stack that was ever seen.
func framesOf(path string) (map[model.Module]map[uint64]bool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	recording, err := census.Read(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	frames := map[model.Module]map[uint64]bool{}
	for n := range recording.Dumps {
		dump, err := recording.Load(n)
		if err != nil {
			return nil, err
		}
		for _, departure := range dump.Departed {
			for _, profile := range departure.Profiles {
				addFrames(frames, profile)
			}
		}
	}
	return frames, nil
}

func addFrames(frames map[model.Module]map[uint64]bool, profile model.Profile) {
	for _, sample := range profile.Samples {
		for _, frame := range sample.Stack.Frames {
			if frame.Module == nil {
				continue
			}
			if frames[*frame.Module] == nil {
				frames[*frame.Module] = map[uint64]bool{}
			}
			frames[*frame.Module][frame.Address] = true
		}
	}
}

// reportCost returns the size of a recording in KiB, and the seconds that its report takes.
func (b *bench) reportCost(path string) (kib, seconds float64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	err = exec.Command(b.memcensus, "report", path).Run()
	return float64(info.Size()) / 1024, time.Since(start).Seconds(), err
}
