package firefox

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// SweepCommand is the hidden command of memcensus that calls Sweep.
const SweepCommand = "remove-firefox-report"

const (
	// sweepPatience outlasts the 3 minutes for which Firefox waits for a hung process.
	sweepPatience     = 10 * time.Minute
	sweepMilliseconds = 100
)

// The descriptors that a sweeper inherits.
const (
	sweptProcess = iota + 3
	sweptDir
	sweptTurn
)

// leaveToSweeper starts a process that removes the report that is still owed.
// Removing the unfinished file would not do: Firefox would still make an empty one.
func (r *request) leaveToSweeper() error {
	files, err := json.Marshal(r.files)
	if err != nil {
		return err
	}
	pidfd, err := unix.FcntlInt(uintptr(r.pidfd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	process := os.NewFile(uintptr(pidfd), "firefox")
	defer process.Close() //nolint:errcheck // nothing was written
	sweeper := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"memcensus", SweepCommand, string(files)}, Dir: "/", Env: []string{},
		ExtraFiles: []*os.File{process, r.files.dir, r.turn}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := sweeper.Start(); err != nil {
		return fmt.Errorf("a late memory report of Firefox may be left in %s: %w", r.tempDir, err)
	}
	return sweeper.Process.Release()
}

// Sweep waits for a late report and removes it, after the recorder has gone.
func Sweep(files string) error {
	r := &request{parent: &parent{pidfd: sweptProcess}, turn: os.NewFile(sweptTurn, "turn"), owed: true}
	if err := json.Unmarshal([]byte(files), &r.files); err != nil {
		return err
	}
	r.files.dir = os.NewFile(sweptDir, "reports")
	defer r.close()
	for deadline := time.Now().Add(sweepPatience); !r.settle(); r.endsWithin(sweepMilliseconds) {
		if time.Now().After(deadline) {
			r.files.removeAll()
			break
		}
	}
	return nil
}
