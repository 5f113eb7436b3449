//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = 1 << 20

// lab holds the programs that the measurements need.
type lab struct {
	dir, memcensus, forkload string
	missed                   int
}

func newLab() (l *lab, err error) {
	l = &lab{}
	// Not /tmp, which may be a tmpfs: forkload's data file must be on a disk.
	l.dir, err = os.MkdirTemp("/var/tmp", "memcensus-bench-")
	if err != nil {
		return nil, err
	}
	l.forkload = filepath.Join(l.dir, "forkload")
	if output, err := exec.Command("gcc", "-O2", "-o", l.forkload, testenv.Repo("test", "workloads", "forkload.c")).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile forkload: %w\n%s", err, output)
	}
	l.memcensus, err = harness.Build(l.dir)
	return l, err
}

// withForkload runs measure while a forkload stands ready.
func (l *lab) withForkload(flags string, measure func(pid string) error) error {
	command := exec.Command(l.forkload, append(strings.Fields(flags), "-d", l.dir)...)
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		return err
	}
	defer func() { _, _ = input.Close(), command.Wait() }()
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return fmt.Errorf("forkload %s did not start: %w", flags, err)
	}
	return measure(strconv.Itoa(command.Process.Pid))
}

func cpuOf(command *exec.Cmd) time.Duration {
	return command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// medianCPU runs the commands in turn, several times, so that they share the noise.
func medianCPU(rounds int, commands ...[]string) ([]time.Duration, error) {
	times := make([][]time.Duration, len(commands))
	for range rounds {
		for i, words := range commands {
			command := exec.Command(words[0], words[1:]...)
			if err := command.Run(); err != nil {
				return nil, fmt.Errorf("%s: %w", command, err)
			}
			times[i] = append(times[i], cpuOf(command))
		}
	}
	medians := make([]time.Duration, len(commands))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2].Round(time.Millisecond)
	}
	return medians, nil
}

func statusOf(command *exec.Cmd) procfs.Status {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
	return procfs.ParseStatus(text)
}
