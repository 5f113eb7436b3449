package android

import (
	"os/exec"
	"syscall"
)

// ignoreTerminal keeps Ctrl-C from ending a call of adb before we have decided to.
func ignoreTerminal(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
