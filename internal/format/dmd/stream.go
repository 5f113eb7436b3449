package dmd

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/memcensus/memcensus/internal/format/jsonstream"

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

// stream is a JSON decoder that checks the kind of each value, and words its errors for the user.
type stream struct{ *jsonstream.Decoder }

func newStream(source io.Reader) stream {
	return stream{jsonstream.New(source,
		jsonstream.Limit{Bytes: maxFileBytes, Err: errLargeFile}, jsonstream.Limit{Bytes: maxTokenBytes, Err: errLargeToken})}
}

// explain returns the first error, with its fix.
func (s stream) explain() error {
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](s.Err); {
	case s.Aborted:
		return s.Err
	case s.IsCut():
		return errors.New("the DMD file is cut short, and its stacks are at the end; copy it again once Firefox has finished writing")
	case s.StackDepth() >= maxNesting:
		return fmt.Errorf("the DMD file is nested past the limit of %d levels; have Firefox write it again", maxNesting)
	case isSyntax:
		return fmt.Errorf("the DMD file is not valid JSON at byte %d (%w); copy it again", syntax.ByteOffset, syntax.Err)
	}
	return fmt.Errorf("the DMD file cannot be read to its end (%w); copy it again", s.Err)
}

// damaged aborts, and blames the value that was read last.
func (s stream) damaged(what string) {
	s.Abort(fmt.Errorf("the DMD file is damaged at %.80q: %s; have Firefox write it again", s.StackPointer(), what))
}

// expect aborts unless the next value is of a kind, and leaves it to be read.
func (s stream) expect(kind jsontext.Kind, name string) {
	if s.PeekKind() != kind && s.Token() {
		s.damaged("it should be " + name)
	}
}

// text returns a string that is valid until the next call.
func (s stream) text() []byte {
	s.expect('"', "a string")
	return s.Text()
}

// number returns a whole number. It also takes 4096.0 and 4e3, as tools that rewrite JSON may put it.
func (s stream) number() int64 {
	const wanted = "a whole number from 0 to 2^53"
	s.expect('0', wanted)
	value, err := strconv.ParseFloat(string(s.Value()), 64)
	if err != nil || value < 0 || value > 1<<53 || value != float64(int64(value)) {
		s.damaged("it should be " + wanted)
		return 0
	}
	return int64(value)
}

func (s stream) object(member func(name []byte)) {
	s.expect('{', "an object")
	s.Members(member)
}

func (s stream) array(element func()) {
	s.expect('[', "an array")
	s.Elements(element)
}
