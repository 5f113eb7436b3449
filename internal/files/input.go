package files

import (
	"context"
	"os"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
)

// UseRecording works with an open recording. It calls ready before its first output, to erase the
// progress line.
type UseRecording func(recording *model.Recording, ready func()) error

// WithRecording opens a file of any format for the length of a call. Frames that lack symbols get them
// as they are loaded.
func WithRecording(path string, debugDirs []string, use UseRecording) error {
	return WithBareRecording(path, withSymbols(debugDirs, use))
}

// WithBareRecording is WithRecording for a use that shows no stack, and so must not wait for symbols.
func WithBareRecording(path string, use UseRecording) error {
	input, err := openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	return withRecordingIn(input, use)
}

func openInput(path string) (*format.Input, error) {
	if path == "-" && console.IsTerminal(os.Stdin) {
		return nil, console.Usagef("standard input is a terminal; pipe a file in, or give its name")
	}
	return format.Open(path)
}

// withRecordingIn is WithBareRecording for a file that is open.
func withRecordingIn(input *format.Input, use UseRecording) error {
	done := console.Progress("reading " + input.Name)
	defer done()
	recording, err := format.Read(input)
	if err != nil {
		return err
	}
	return use(recording, done)
}

func withSymbols(debugDirs []string, use UseRecording) UseRecording {
	return func(recording *model.Recording, ready func()) error {
		symbols := NewSymbols(debugDirs)
		defer symbols.Close()
		defer ready()
		return use(symbols.Named(recording, func() { symbols.Wait(context.Background()) }), ready)
	}
}
