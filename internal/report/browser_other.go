//go:build !linux

package report

import (
	"os/exec"
	"runtime"
)

func openBrowser(address string) {
	command := exec.Command("xdg-open", address)
	switch runtime.GOOS {
	case "darwin":
		command = exec.Command("open", address)
	case "windows":
		command = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	_ = command.Start() // the address has been printed
}
