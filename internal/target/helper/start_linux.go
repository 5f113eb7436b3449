package helper

import (
	"os/exec"
	"sync"
)

// helpers holds the pids of the programs that sources run for their own ends.
var helpers = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// Start starts a program that no recording takes for a part of its target, as `run` would any
// other child of this process. Call done once it has been waited for. `run` reaps
// every child, so that wait may fail with ECHILD.
func Start(command *exec.Cmd) (done func(), err error) {
	helpers.Lock()
	defer helpers.Unlock()
	if err := command.Start(); err != nil {
		return nil, err
	}
	pid := command.Process.Pid
	helpers.pids[pid] = true
	return func() {
		helpers.Lock()
		defer helpers.Unlock()
		delete(helpers.pids, pid)
	}, nil
}

// IsOurs reports whether a pid is that of a program that Start has started.
func IsOurs(pid int) bool {
	helpers.Lock()
	defer helpers.Unlock()
	return helpers.pids[pid]
}
