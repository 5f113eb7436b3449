package files

import (
	"os"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/symbol"
)

// UseRecording works with an open recording. It calls ready before its first output, to erase the
// progress line.
type UseRecording func(recording *model.Recording, ready func()) error

// WithRecording opens a file of any format for the length of a call. With debug
// directories, frames that lack symbols get them as they are loaded.
func WithRecording(path string, debugDirs []string, use UseRecording) error {
	input, err := openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	return withRecordingIn(input, debugDirs, use)
}

func openInput(path string) (*format.Input, error) {
	if path == "-" && console.IsTerminal(os.Stdin) {
		return nil, console.Usagef("standard input is a terminal; pipe a file in, or give its name")
	}
	return format.Open(path)
}

// withRecordingIn is WithRecording for a file that is open.
func withRecordingIn(input *format.Input, debugDirs []string, use UseRecording) error {
	done := console.Progress("reading " + input.Name)
	defer done()
	recording, err := format.Read(input)
	if err != nil {
		return err
	}
	if len(debugDirs) > 0 {
		resolver, load := symbol.NewResolver(debugDirs), recording.Load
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
