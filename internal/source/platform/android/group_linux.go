package android

import (
	"os/exec"
	"syscall"
)

// ignoreTerminal keeps Ctrl-C from ending a call of adb before we have decided to. If it ends
// memcensus itself, a call that hangs is not left behind.
func ignoreTerminal(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
