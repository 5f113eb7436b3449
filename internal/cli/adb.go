package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/source/platform/android"
	"github.com/memcensus/memcensus/internal/units"
)

// adbFlags make an Android app a command's target.
type adbFlags struct {
	app, serial string
}

// register must follow the command's other flags. With --adb the command takes no
// arguments, and none of the flags that are only for this machine's processes.
func (f *adbFlags) register(command *cobra.Command, suits func(flag string) bool) {
	addFlag(command, &f.app, android.CheckPackage, flagSpec{name: "adb", placeholder: "PACKAGE", usage: "an Android app on the device that adb reaches"})
	command.Flags().StringVar(&f.serial, "adb-serial", "", "with --adb, the device `SERIAL`, as in 'adb devices'")
	checkOthers := command.Args
	command.Args = func(command *cobra.Command, args []string) (err error) {
		switch {
		case f.app == "" && f.serial != "":
			return errors.New("--adb-serial does nothing alone; add --adb PACKAGE")
		case f.app == "":
			return checkOthers(command, args)
		case len(args) > 0:
			return fmt.Errorf("give one target: leave out %s, or --adb", shellWords(args...))
		}
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !strings.HasPrefix(flag.Name, "adb") && !suits(flag.Name) {
				err = fmt.Errorf("--%s does not apply to an Android app; leave it out", flag.Name)
			}
		})
		return err
	}
}

func anyOf(flags ...string) func(string) bool {
	return func(flag string) bool { return slices.Contains(flags, flag) }
}

// dumpHeap pulls the heap of the app's main process, and returns the file.
func (f *adbFlags) dumpHeap(ctx context.Context, output outputFlags) (string, error) {
	if output.path == "-" {
		return "", usageError("a heap dump cannot go to standard output; give -o a file")
	}
	// An interrupted dump must still be removed from the device.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	app, err := android.Open(f.app, f.serial)
	if err != nil {
		return "", err
	}
	processes, err := app.Running(ctx)
	if err != nil {
		return "", err
	}
	return saveAppHeap(ctx, app, processes[0], output)
}

// saveAppHeap leaves a file only if the dump succeeds. Given a directory, it names the file itself.
func saveAppHeap(ctx context.Context, app *android.App, process android.Process, output outputFlags) (string, error) {
	if info, err := os.Stat(output.path); output.path == "" || err == nil && info.IsDir() {
		output.path = filepath.Join(output.path, process.HeapDumpStem()+android.HeapDumpExtension)
	}
	path, err := filepath.Abs(output.path)
	if err != nil {
		return "", err
	}
	file, err := output.create()
	if err != nil {
		return "", err
	}
	done := showProgress(func() string { return process.Name + " is writing its heap" })
	err = app.CopyHeap(ctx, process, file)
	done()
	size := file.Size()
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted before the heap dump was complete")
	}
	if err = errors.Join(err, writeError(file.path, file.Close())); err != nil {
		file.Discard()
		return "", err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s (%s).\n", text.Safe(path), units.Bytes(size))
	return path, file.keep()
}
