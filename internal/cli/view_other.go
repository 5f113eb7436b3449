//go:build !linux

package cli

import (
	"errors"
	"os/exec"

	"github.com/spf13/cobra"
)

func registerViewTarget(command *cobra.Command, _ *viewerFlags) (view func() error, dirs *debugDirs) {
	// A target is recognized, so that it gets the reason and not "unknown flag".
	for _, name := range []string{"name", "cgroup", "adb"} {
		command.Flags().String(name, "", "needs Linux")
	}
	command.Flags().Bool("all", false, "needs Linux")
	command.Args = cobra.ArbitraryArgs
	dirs = new(debugDirs)
	dirs.register(command)
	return func() error {
		return errors.New("watching processes needs Linux; record there, and view the file here")
	}, dirs
}

func launch(words ...string) {
	_ = exec.Command(words[0], words[1:]...).Start() // the address has been printed
}
