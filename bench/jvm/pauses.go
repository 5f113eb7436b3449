//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const readings = 20

var timesBlocked = regexp.MustCompile(`(?m)^voluntary_ctxt_switches:\s*(\d+)`)

// countPauses counts how often a thread that only spins has blocked. Every safepoint,
// stopping signal and ptrace stop makes it do so; losing its core does not.
func (l lab) countPauses() error {
	p, err := l.start(l.tool("java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0", "Spinner")
	if err != nil {
		return err
	}
	defer p.stop()
	pid, _, _ := strings.Cut(p.task, "/")
	blocked := func() int {
		status, _ := os.ReadFile("/proc/" + p.task + "/status")
		count := -1
		if match := timesBlocked.FindSubmatch(status); match != nil {
			count, _ = strconv.Atoi(string(match[1]))
		}
		return count
	}
	count := func(name string, times int, words ...string) (pauses int) {
		before := blocked()
		for range times {
			err = errors.Join(err, l.execute(words...))
		}
		pauses = blocked() - before
		fmt.Printf("%-45s %d\n", name, pauses)
		return pauses
	}
	time.Sleep(time.Second) // the JIT compiles the loop
	fmt.Println("\nPauses of a JVM that holds 200 MiB")
	ours := count(fmt.Sprint("memcensus snap, ", readings, " times"), readings, l.memcensus, "snap", pid) +
		count("memcensus record, 3 s with a dump every 50 ms", 1, l.memcensus, "record", "-o", os.DevNull, "--duration", "3s", "--interval", "50ms", pid)
	peers := count("jcmd GC.class_histogram, 3 times", 3, l.tool("jcmd"), pid, "GC.class_histogram")
	switch {
	case err == nil && ours > 0:
		return errors.New("reading from outside paused the JVM")
	case err == nil && peers == 0:
		return errors.New("jcmd's pauses went unseen, so the count proves nothing")
	}
	return err
}
