package report

import (
	"os"
	"os/exec"
	"syscall"
)

// openBrowser starts a browser as an orphan in a session of its own, so that it outlives Ctrl-C and
// is never taken for a part of the command that `run` records.
func openBrowser(address string) {
	// Browsers refuse to run as root, or would leave root's files in a user's profile.
	if os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" || os.Geteuid() == 0 {
		return
	}
	shell := exec.Command("/bin/sh", "-c", `xdg-open "$1" &`, "sh", address)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = shell.Run() // the address has been printed
}
