// Package chrometrace reads Chromium's JSON traces: their memory dumps, with the
// fields that older versions wrote, and the events that are worth a mark.
package chrometrace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/memcensus/memcensus/internal/format/jsonstream"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

// opening matches a bare array of events, and an object of them. DevTools puts its
// metadata first, and that can be long.
var opening = regexp.MustCompile(`(?s)^\s*(\[\s*\{.*?"(ph|dumps)"\s*:|` +
	`\{.*?("(traceEvents|systemTraceEvents|clock-domain)"\s*:|"source"\s*:\s*"DevTools"))`)

// Sniff reports whether a file is a JSON trace, given its first 4 KiB.
func Sniff(head []byte) bool { return opening.Match(head) }

// Read returns the recording in a trace. Dumps are read from file as they are loaded.
func Read(file io.ReaderAt, size int64) (*model.Recording, error) {
	r := newReader(file)
	in := jsonstream.New(io.NewSectionReader(file, 0, size),
		jsonstream.Limit{Bytes: size}, jsonstream.Limit{Bytes: trace.MaxRecordBytes, Err: errLargeEvent})
	noteEvent := func() {
		if event := in.Value(); in.Err == nil {
			r.note(event, in.InputOffset()-int64(len(event)))
			in.Abort(r.index.Check())
		}
	}
	opening := in.PeekKind()
	switch opening {
	case '[':
		in.Elements(noteEvent)
	case '{':
		in.Members(func(name []byte) {
			if string(name) == "traceEvents" && in.PeekKind() == '[' {
				in.Elements(noteEvent)
			}
		})
	default:
		in.Token() // for its error
	}
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](in.Err)
	switch broken := in.UnreadBuffer(); {
	case in.IsCut():
		// The format lets a bare array go without its end.
		if opening != '[' || len(bytes.Trim(broken, ", \t\r\n")) > 0 {
			r.index.Cut("the trace is cut short", bytes.Contains(broken, []byte(`"allocators"`)))
		}
	case isSyntax:
		r.index.Cut(fmt.Sprintf("the trace is not valid JSON from byte %d on", syntax.ByteOffset), false)
	case in.Err != nil:
		return nil, in.Err
	}
	return r.index.Recording()
}

var errLargeEvent = fmt.Errorf("an event is over the limit of %d MiB, so the trace is probably damaged; record it again",
	trace.MaxRecordBytes>>20)
