package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol"
)

// debugDirs is the value of --debug-dir.
type debugDirs []string

func (d *debugDirs) register(command *cobra.Command) {
	command.Flags().StringArrayVar((*[]string)(d), "debug-dir", nil, "also look for debug files in `DIR` (may be repeated)")
	_ = command.MarkFlagDirname("debug-dir")
}

func (d *debugDirs) check() error {
	for _, dir := range *d {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return usageError("--debug-dir %s is not a directory; give the folder that holds the debug files", dir)
		}
	}
	return nil
}

// withRecording opens a file of any format for the length of a call. With debug
// directories, frames that lack symbols get them as they are loaded.
func withRecording(path string, dirs debugDirs, use func(recording *model.Recording, ready func()) error) error {
	input, err := openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	return withRecordingIn(input, dirs, use)
}

func openInput(path string) (*format.Input, error) {
	if path == "-" && isTerminal(os.Stdin) {
		return nil, usageError("standard input is a terminal; pipe a file in, or give its name")
	}
	return format.Open(path)
}

// withRecordingIn is withRecording for a file that is open.
func withRecordingIn(input *format.Input, dirs debugDirs, use func(recording *model.Recording, ready func()) error) error {
	if err := dirs.check(); err != nil {
		return err
	}
	done := showProgress(func() string { return fmt.Sprintf("reading %s", input.Name) })
	defer done()
	recording, err := format.Read(input)
	if err != nil {
		return err
	}
	if len(dirs) > 0 {
		resolver, load := symbol.NewResolver(dirs), recording.Load
		defer resolver.Close() //nolint:errcheck // its files were only read
		recording.Load = func(n int) (*model.Dump, error) {
			dump, err := load(n)
			if err == nil {
				resolver.Fill(dump)
			}
			return dump, err
		}
	}
	return use(recording, done)
}
