// Command traces measures how fast, and in how much memory, large Chromium traces are
// read, and prints each figure with its target.
//
//	go run ./bench/traces [-megabytes N] [-only proto,json]
//
// docs/chromium-traces.md explains the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	speedTarget = 100 // MB/s
	// growthTarget is how much more memory a trace ten times as long may take.
	growthTarget = 1.5
)

func main() {
	megabytes := flag.Int64("megabytes", 500, "the size of each trace")
	only := flag.String("only", "proto,json", "the formats to measure, separated by commas")
	decode := flag.String("decode", "", "only decode every dump of `FILE`; the benchmark runs itself so")
	flag.Parse()
	var err error
	if *decode != "" {
		err = decodeAll(*decode)
	} else {
		err = run(*megabytes*1e6, strings.Split(*only, ","))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench/traces:", err)
		os.Exit(1)
	}
}

func decodeAll(path string) error {
	input, err := format.Open(path)
	if err != nil {
		return err
	}
	defer input.Close()
	recording, err := format.Read(input)
	for n := 0; err == nil && n < len(recording.Dumps); n++ {
		_, err = recording.Load(n)
	}
	if err == nil && !recording.Complete() {
		err = fmt.Errorf("the trace is not whole: %q", recording.Warnings)
	}
	return err
}

func run(size int64, names []string) error {
	dir, err := os.MkdirTemp("", "traces-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	memcensus, err := harness.Build(dir)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	jobs := []job{
		{"report --table nodes", []string{memcensus, "report", "--table", "nodes", "--format", "csv"}, true},
		{"decode every dump", []string{self, "-decode"}, true},
		{"report, with findings", []string{memcensus, "report"}, false},
	}
	missed := false
	for _, name := range names {
		short, long := filepath.Join(dir, "short"), filepath.Join(dir, "long")
		if _, _, err := generate(name, short, size/10); err != nil {
			return err
		}
		bytes, dumps, err := generate(name, long, size)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %d MB, %d dumps; the target for reading is %d MB/s\n", name, bytes/1e6, dumps, speedTarget)
		for _, j := range jobs {
			met, err := j.compare(short, long, bytes)
			if err != nil {
				return err
			}
			missed = missed || !met
		}
	}
	if missed {
		return fmt.Errorf("a target is missed: %d MB/s, and at most %g times the memory of a tenth of the trace", speedTarget, growthTarget)
	}
	return nil
}

type job struct {
	name  string
	words []string
	// onlyReads is false for a job that analyses every dump too, and so has no target for speed.
	onlyReads bool
}

func (j job) compare(short, long string, bytes int64) (met bool, err error) {
	_, shortMiB, err := j.measure(short)
	if err != nil {
		return false, err
	}
	cpu, longMiB, err := j.measure(long)
	if err != nil {
		return false, err
	}
	speed := float64(bytes) / 1e6 / cpu
	fmt.Printf("  %-22s %4.0f MB for each second of CPU, %3.0f MiB (%.0f for a tenth of the trace)\n", j.name, speed, longMiB, shortMiB)
	return (speed >= speedTarget || !j.onlyReads) && longMiB <= growthTarget*shortMiB, nil
}

// measure runs the job under GNU time. A direct child of ours would start with our own peak RSS.
func (j job) measure(file string) (cpuSeconds, peakMiB float64, err error) {
	report := file + ".time"
	command := exec.Command("time", append(append([]string{"-f", "%M", "-o", report}, j.words...), file)...)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return 0, 0, fmt.Errorf("%s: %w", j.name, err)
	}
	text, err := os.ReadFile(report)
	if err == nil {
		_, err = fmt.Sscan(string(text), &peakMiB)
	}
	return (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), peakMiB / 1024, err
}
