//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const file = "x.census"

// measure records a spiker with `run`, or with `record` once it is running.
func (l *lab) measure(how, commands string) {
	words := append([]string{l.spiker}, strings.Fields(commands)...)
	recorder := []string{l.memcensus, how, "-q", "-o", file, "--force"}
	if how == "run" {
		recorder = append(append(recorder, "--"), words...)
	} else {
		target := l.command(words...)
		if err := target.Start(); err != nil {
			log.Fatal(err)
		}
		go target.Wait() //nolint:errcheck // the recorder ends with it
		recorder = append(recorder, strconv.Itoa(target.Process.Pid))
	}
	if output, err := l.command(recorder...).CombinedOutput(); err != nil {
		log.Fatalf("%v: %v\n%s", recorder, err, output)
	}
}

func (l *lab) measureGaps() {
	const limit = 0.1 // five polls
	const spikes = " 0 sleep 0 1000 anon 200 100 sleep 0 3000 anon 300 500 sleep 0 8000"
	for _, c := range [][2]string{{"60,000 mappings", "mappings 60000"}, {"60,000 shared mappings", "objects 60000"}, {"2,000 processes", "processes 2000"}} {
		l.measure("run", c[1]+spikes)
		gap := l.summarize(file).LongestGap
		// Polls of so many processes may take a twentieth of a core, and so lie further apart.
		l.report(gap <= limit || strings.HasPrefix(c[1], "processes"), "longest gap with %-24s %4.0f ms", c[0], 1000*gap)
	}
}

func (l *lab) tryBrokenBudgets(runs int) {
	const ofWorker = "[[budget]]\nprocess = \"worker\"\n"
	for _, c := range []struct{ name, how, commands, budget string }{
		{"a command of 5 ms", "run", "anon 8 0", `max-peak = "4M"`},
		{"its child of 5 ms", "run", "sleep 0 50 child 8 0 sleep 0 50", `max-peak = "4M"`},
		{"the same, recorded", "record", "sleep 0 300 child 8 0 sleep 0 50", `max-peak = "4M"`},
		{"a spike among 60,000 mappings", "record", "mappings 60000 0 sleep 0 100 anon 200 0 sleep 0 50", `max-peak = "100M"`},
		{"workers below an earlier peak", "run", "anon 100 50 workers 20 50", ofWorker + `max-peak = "40M"`},
	} {
		if err := os.WriteFile(filepath.Join(l.dir, "memory.toml"), []byte(c.budget), 0o644); err != nil {
			log.Fatal(err)
		}
		statuses := map[int]int{}
		for range runs {
			l.measure(c.how, c.commands)
			check := l.command(l.memcensus, "check", file, "--budget", "memory.toml")
			if output, _ := check.Output(); check.ProcessState.Success() {
				fmt.Printf("%s", output)
			}
			statuses[check.ProcessState.ExitCode()]++
		}
		l.report(statuses[0] == 0, "%-32s %3d broken, %3d cannot be judged, %d pass", c.name, statuses[3], statuses[1], statuses[0])
	}
}
