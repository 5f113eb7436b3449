//go:build linux

// Chromium measures what --browser costs a headless Chromium that shows one page.
//
//	go run ./bench/chromium
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/test/harness"
)

const (
	page = `data:text/html,<body><script>self.buffer = new Uint8Array(32 << 20).fill(1); document.body.innerHTML = "<p>text".repeat(2000)</script>`
	// settling lets the browser finish what it does after its start.
	settling = 10 * time.Second
	watching = 20 * time.Second
	snaps    = 3
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// lab is memcensus and a browser.
type lab struct {
	binary, pid string
	// pids are the browser's processes.
	pids []int
}

func run() error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var l lab
	l.binary, err = harness.Build(dir)
	if err != nil {
		return err
	}
	browser := exec.Command("chromium", append(harness.ChromiumSwitches(filepath.Join(dir, "profile")), "--remote-debugging-port=0", page)...)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := browser.Start(); err != nil {
		return err
	}
	defer func() {
		_ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL)
		_ = browser.Wait()
	}()
	l.pid = strconv.Itoa(browser.Process.Pid)
	time.Sleep(settling)
	if err := l.findProcesses(); err != nil {
		return err
	}

	fmt.Printf("%-36s %10s %12s %14s\n", strconv.Itoa(len(l.pids))+" processes", "elapsed", "browser CPU", "memcensus CPU")
	for _, detail := range []string{"background", "light", "detailed"} {
		if err := l.measure("snap --browser --detail "+detail, snaps); err != nil {
			return err
		}
	}
	record := []string{"--duration", watching.String(), "-q", "--force", "-o", filepath.Join(dir, "browser.census")}
	if err := l.measure("record", 1, record...); err != nil {
		return err
	}
	return l.measure("record --browser", 1, record...)
}

// findProcesses takes a first dump, which starts the tracing service, and then lists the processes.
func (l *lab) findProcesses() error {
	var rows []struct {
		PID  int
		Type string
	}
	for range 2 {
		output, err := exec.Command(l.binary, "snap", "--browser", "--table", "processes", "--format", "json", l.pid).Output()
		if err == nil {
			err = json.Unmarshal(output, &rows)
		}
		if err != nil {
			return err
		}
	}
	answered := false
	for _, row := range rows {
		l.pids, answered = append(l.pids, row.PID), answered || row.Type == "browser"
	}
	if !answered {
		return fmt.Errorf("the browser did not answer: %v", rows)
	}
	return nil
}

// measure prints the mean cost of a command.
func (l *lab) measure(command string, runs int, flags ...string) error {
	var own time.Duration
	began, before := time.Now(), l.browserCPU()
	for range runs {
		memcensus := exec.Command(l.binary, append(strings.Fields(command), append(flags, l.pid)...)...)
		if output, err := memcensus.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", command, err, output)
		}
		own += memcensus.ProcessState.UserTime() + memcensus.ProcessState.SystemTime()
	}
	mean := func(total time.Duration) float64 { return total.Seconds() / float64(runs) }
	fmt.Printf("%-36s %8.2f s %10.2f s %12.2f s\n", command, mean(time.Since(began)), mean(l.browserCPU()-before), mean(own))
	return nil
}

func (l *lab) browserCPU() (total time.Duration) {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	for _, pid := range l.pids {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > systemField {
			user, _ := strconv.Atoi(fields[userField])
			system, _ := strconv.Atoi(fields[systemField])
			total += time.Duration(user+system) * tick
		}
	}
	return total
}
