// Package chrometrace reads Chromium's JSON traces: their memory dumps, with the
// fields that older versions wrote, and the events that are worth a mark.
package chrometrace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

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
	s := &scanner{reader: r, source: io.NewSectionReader(file, 0, size)}
	// To find duplicates, the decoder would keep every name. Paths need not be UTF-8.
	s.decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	err := s.scan()
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch broken := s.decoder.UnreadBuffer(); {
	case err == nil:
	case errors.Is(err, errLargeEvent):
		return nil, errLargeEvent
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		// The format lets a bare array go without its end.
		if !s.isBareArray || len(bytes.Trim(broken, ", \t\r\n")) > 0 {
			r.index.Cut("the trace is cut short", bytes.Contains(broken, []byte(`"allocators"`)))
		}
	case isSyntax:
		r.index.Cut(fmt.Sprintf("the trace is not valid JSON from byte %d on", syntax.ByteOffset), false)
	default:
		return nil, err
	}
	return r.index.Recording()
}

var errLargeEvent = fmt.Errorf("an event is over the limit of %d MiB, so the trace is probably damaged; record it again", trace.MaxRecordBytes>>20)

// scanner passes over the file, one event at a time.
type scanner struct {
	*reader
	decoder     *jsontext.Decoder
	source      io.Reader
	received    int64
	isBareArray bool
}

// Read feeds the decoder, within the limit.
func (s *scanner) Read(into []byte) (int, error) {
	held := s.received - s.decoder.InputOffset()
	if held > trace.MaxRecordBytes {
		return 0, errLargeEvent
	}
	n, err := s.source.Read(into[:min(int64(len(into)), trace.MaxRecordBytes+1-held)])
	s.received += int64(n)
	return n, err
}

func (s *scanner) scan() error {
	s.isBareArray = s.decoder.PeekKind() == '['
	if s.isBareArray {
		return s.scanEvents()
	}
	if opening, err := s.decoder.ReadToken(); err != nil {
		return err
	} else if opening.Kind() != '{' {
		return trace.ErrNoDumps
	}
	for s.decoder.PeekKind() != '}' {
		name, err := s.decoder.ReadToken()
		if err != nil {
			return err
		}
		if name.String() == "traceEvents" && s.decoder.PeekKind() == '[' {
			err = s.scanEvents()
		} else {
			err = s.decoder.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) scanEvents() error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != ']' {
		event, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		s.note(event, s.decoder.InputOffset()-int64(len(event)))
		if err := s.index.Check(); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}
