package dmd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxFileBytes = 64 << 30
	// maxTokenBytes bounds what the decoder holds, since it takes in a whole string.
	maxTokenBytes = 4 << 20
	maxNesting    = 10_000 // the decoder's own
)

var (
	errLargeFile  = fmt.Errorf("the DMD file is over the limit of %d GiB; %s", maxFileBytes>>30, shrinkAdvice)
	errLargeToken = fmt.Errorf("the DMD file has a single value over the limit of %d MiB; have Firefox write it again", maxTokenBytes>>20)
)

// stream reads JSON one value at a time, and words its errors for the user.
type stream struct {
	decoder  *jsontext.Decoder
	source   io.Reader
	received int64
	unquoted []byte
}

func newStream(source io.Reader) *stream {
	s := &stream{source: source}
	// To find duplicates, the decoder would keep every name. Paths need not be UTF-8.
	s.decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

// Read feeds the decoder, within the limits.
func (s *stream) Read(into []byte) (int, error) {
	held := s.received - s.decoder.InputOffset()
	switch {
	case s.received > maxFileBytes:
		return 0, errLargeFile
	case held > maxTokenBytes:
		return 0, errLargeToken
	}
	n, err := s.source.Read(into[:min(int64(len(into)), maxTokenBytes+1-held)])
	s.received += int64(n)
	return n, err
}

func (s *stream) explain(err error) error {
	if err == nil {
		return nil
	}
	for _, limit := range []error{errLargeFile, errLargeToken} {
		if errors.Is(err, limit) {
			return limit
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the DMD file is cut short, and its stacks are at the end; copy it again once Firefox has finished writing")
	}
	if s.decoder.StackDepth() >= maxNesting {
		return fmt.Errorf("the DMD file is nested past the limit of %d levels; have Firefox write it again", maxNesting)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the DMD file is not valid JSON at byte %d (%w); copy it again", syntax.ByteOffset, syntax.Err)
	}
	return fmt.Errorf("the DMD file cannot be read to its end (%w); copy it again", err)
}

// damaged is about the value that was read last.
func (s *stream) damaged(what string) error {
	return fmt.Errorf("the DMD file is damaged at %.80q: %s; have Firefox write it again", s.decoder.StackPointer(), what)
}

func (s *stream) skip() error { return s.explain(s.decoder.SkipValue()) }

// expect makes sure of the kind of the next value, and leaves it to be read.
func (s *stream) expect(kind jsontext.Kind, name string) error {
	if s.decoder.PeekKind() == kind {
		return nil
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return s.explain(err)
	}
	return s.damaged("it should be " + name)
}

// text returns a string that is valid until the next call.
func (s *stream) text() ([]byte, error) {
	if err := s.expect('"', "a string"); err != nil {
		return nil, err
	}
	quoted, err := s.decoder.ReadValue()
	if err != nil {
		return nil, s.explain(err)
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	// The only error left is invalid UTF-8, which is replaced.
	s.unquoted, _ = jsontext.AppendUnquote(s.unquoted[:0], quoted)
	return s.unquoted, nil
}

// number also takes 4096.0 and 4e3, as tools that rewrite JSON may put it.
func (s *stream) number() (int64, error) {
	const wanted = "a whole number from 0 to 2^53"
	if err := s.expect('0', wanted); err != nil {
		return 0, err
	}
	digits, err := s.decoder.ReadValue()
	if err != nil {
		return 0, s.explain(err)
	}
	value, err := strconv.ParseFloat(string(digits), 64)
	if err != nil || value < 0 || value > 1<<53 || value != float64(int64(value)) {
		return 0, s.damaged("it should be " + wanted)
	}
	return int64(value), nil
}

// object calls field for each name, which is valid until field reads the value.
func (s *stream) object(field func(name []byte) error) error {
	return s.each('{', '}', "an object", func() error {
		name, err := s.text()
		if err != nil {
			return err
		}
		return field(name)
	})
}

func (s *stream) array(element func() error) error { return s.each('[', ']', "an array", element) }

func (s *stream) each(opening, closing jsontext.Kind, name string, read func() error) error {
	if err := s.expect(opening, name); err != nil {
		return err
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return s.explain(err)
	}
	for s.decoder.PeekKind() != closing {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return s.explain(err)
}

// end makes sure that nothing follows, and has a decompressor check its sum.
func (s *stream) end() error {
	_, err := s.decoder.ReadToken()
	if err == nil {
		return errors.New("more follows the end of the DMD file; give one process's file at a time")
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return s.explain(err)
}
