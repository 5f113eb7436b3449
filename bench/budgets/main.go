//go:build linux

// Budgets measures how closely polls follow a hard target, and how often a budget gets the
// right verdict, idle and with every core loaded. It exits with 1 if a target is missed.
//
//	go run ./bench/budgets
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// lab holds the programs that the measurements need.
type lab struct {
	dir, memcensus, spiker string
	unprivileged           bool
	missed                 int
}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 100, "how often each broken budget is tried")
	parts := flag.String("parts", "gaps,broken,real", "what to measure")
	loads := flag.String("loads", "idle,loaded", "the states of the machine")
	unprivileged := flag.Bool("unprivileged", false, "drop root, and so the kernel's records of exits")
	flag.Parse()
	l, err := newLab(*unprivileged)
	if err != nil {
		log.Fatal(err)
	}
	for load := range strings.SplitSeq(*loads, ",") {
		fmt.Println("==", load)
		stop := loadCores(load == "loaded")
		if strings.Contains(*parts, "gaps") && load == "idle" {
			l.measureGaps()
		}
		if strings.Contains(*parts, "broken") {
			l.tryBrokenBudgets(*runs)
		}
		if strings.Contains(*parts, "real") {
			l.tryRealCommands()
		}
		stop()
	}
	if _ = os.RemoveAll(l.dir); l.missed > 0 {
		log.Fatalf("%d targets were missed", l.missed)
	}
}

func newLab(unprivileged bool) (l *lab, err error) {
	l = &lab{unprivileged: unprivileged}
	// Not /tmp, which may be a tmpfs.
	l.dir, err = os.MkdirTemp("/var/tmp", "memcensus-bench-")
	if err != nil {
		return nil, err
	}
	l.spiker = filepath.Join(l.dir, "spiker")
	if output, err := exec.Command("gcc", "-O2", "-o", l.spiker, testenv.Repo("test", "workloads", "spiker.c")).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile spiker: %w\n%s", err, output)
	}
	if err := os.Chmod(l.dir, 0o777); err != nil {
		return nil, err
	}
	l.memcensus, err = harness.Build(l.dir)
	return l, err
}

func loadCores(wanted bool) (stop func()) {
	var spinners []*exec.Cmd
	for i := 0; i < runtime.NumCPU() && wanted; i++ {
		spinner := exec.Command("sh", "-c", "while :; do :; done")
		if err := spinner.Start(); err != nil {
			log.Fatal(err)
		}
		spinners = append(spinners, spinner)
	}
	return func() {
		for _, spinner := range spinners {
			_, _ = spinner.Process.Kill(), spinner.Wait()
		}
	}
}

func (l *lab) command(words ...string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = l.dir, append(os.Environ(), "HOME="+l.dir, "GOCACHE="+filepath.Join(l.dir, "go-cache"), "GOFLAGS=")
	if l.unprivileged {
		return harness.Unprivileged(command)
	}
	return command
}

// summary is a part of the table of that name.
type summary struct {
	Peak       int64   `json:"peak_footprint"`
	LongestGap float64 `json:"longest_gap"`
	ExitCode   int     `json:"exit_code"`
}

func (l *lab) summarize(file string) summary {
	var rows []summary
	text, err := l.command(l.memcensus, "report", file, "--table", "summary", "--format", "json").Output()
	if err == nil {
		err = json.Unmarshal(text, &rows)
	}
	if err != nil {
		log.Fatalf("%s: %v", file, err)
	}
	return rows[0]
}

func (l *lab) report(isMet bool, format string, args ...any) {
	verdict := "met"
	if !isMet {
		verdict = "MISSED"
		l.missed++
	}
	fmt.Printf(format+"  %s\n", append(args, verdict)...)
}
