//go:build !linux

package android

import "os/exec"

func ignoreTerminal(*exec.Cmd) {}
