package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/source/platform/android"
)

const adbHelp = " --adb PACKAGE measures an Android app instead."

// addADBFlags makes an Android app a possible target. It must follow the command's other flags. With
// --adb the command takes no arguments, and if any flags are named, only those.
func addADBFlags(command *cobra.Command, target *measure.Target, flags ...string) {
	addFlag(command, &target.App, android.CheckPackage, "adb PACKAGE", "an Android app on the device that adb reaches")
	command.Flags().StringVar(&target.Serial, "adb-serial", "", "with --adb, the device `SERIAL`, as in 'adb devices'")
	checkOthers := command.Args
	command.Args = func(command *cobra.Command, args []string) (err error) {
		switch {
		case target.App == "" && target.Serial != "":
			return errors.New("--adb-serial does nothing alone; add --adb PACKAGE")
		case target.App == "":
			return checkOthers(command, args)
		case len(args) > 0:
			return fmt.Errorf("give one target: leave out %s, or --adb", console.ShellWords(args...))
		}
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !strings.HasPrefix(flag.Name, "adb") && len(flags) > 0 && !slices.Contains(flags, flag.Name) {
				err = fmt.Errorf("--%s does not apply to an Android app; leave it out", flag.Name)
			}
		})
		return err
	}
}
