package v8heap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// scanner is a tokenizer for the subset of JSON in a snapshot. Nine tenths of a file
// are unsigned integers, which a general tokenizer reads several times slower.
//
// After its first error it gives only zeros, so callers check at the end.
type scanner struct {
	source io.Reader
	store  []byte
	buffer []byte // the unread part of store
	end    int64  // where the buffer ends in the file
	err    error
}

func newScanner(r io.Reader) *scanner { return &scanner{source: r, store: make([]byte, 64<<10)} }

func (s *scanner) position() int64 { return s.end - int64(len(s.buffer)) }

// fill reports whether there is more to read.
func (s *scanner) fill() bool {
	for len(s.buffer) == 0 && s.err == nil {
		n, err := s.source.Read(s.store)
		s.buffer, s.end = s.store[:n], s.end+int64(n)
		if n == 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
			s.err = fmt.Errorf("is cut after %d bytes", s.end)
		} else if n == 0 && err != nil {
			s.err = fmt.Errorf("cannot be read after %d bytes (%w)", s.end, err)
		}
	}
	return s.err == nil
}

func (s *scanner) fail(wanted string) {
	if s.err == nil {
		s.err, s.buffer = fmt.Errorf("is damaged at byte %d, where %s should be", s.position(), wanted), nil
	}
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }

// peek returns the next byte that is not white space.
func (s *scanner) peek() byte {
	for ; s.fill(); s.buffer = s.buffer[1:] {
		if !isSpace(s.buffer[0]) {
			return s.buffer[0]
		}
	}
	return 0
}

func (s *scanner) accept(b byte) bool {
	if s.peek() != b {
		return false
	}
	s.buffer = s.buffer[1:]
	return true
}

func (s *scanner) expect(b byte) {
	if !s.accept(b) {
		s.fail(fmt.Sprintf("%q", b))
	}
}

// each calls item at each member of the object or array that comes next.
func (s *scanner) each(open, closing byte, item func()) {
	s.expect(open)
	if s.accept(closing) {
		return
	}
	for s.err == nil {
		item()
		if !s.accept(',') {
			s.expect(closing)
			return
		}
	}
}

// numbers fills into from an array that has been opened, and reports whether more remain.
func (s *scanner) numbers(into []uint64) (count int, more bool) {
	const tooLarge = 1 << 53
	var value uint64
	hasDigits, ended := false, false
	for s.fill() {
		for i, b := range s.buffer {
			switch digit := b - '0'; {
			case digit <= 9 && !ended && value < tooLarge:
				value, hasDigits = value*10+uint64(digit), true
			case (b == ',' || b == ']') && hasDigits:
				into[count] = value
				value, hasDigits, ended = 0, false, false
				count++
				if count == len(into) || b == ']' {
					s.buffer = s.buffer[i+1:]
					return count, b == ','
				}
			case isSpace(b):
				ended = hasDigits
			default:
				s.buffer = s.buffer[i:]
				s.fail("a whole number that is not negative")
				return count, false
			}
		}
		s.buffer = nil
	}
	return count, false
}

// quoted appends a string as it is written, quotes included, up to about limit bytes.
func (s *scanner) quoted(to []byte, limit int) []byte {
	s.expect('"')
	to = append(to, '"')
	for escaped := false; s.fill(); {
		end := 0
		for ; end < len(s.buffer) && (escaped || s.buffer[end] != '"'); end++ {
			escaped = !escaped && s.buffer[end] == '\\'
		}
		to = append(to, s.buffer[:min(end, max(limit-len(to), 0))]...)
		if end < len(s.buffer) {
			s.buffer = s.buffer[end+1:]
			break
		}
		s.buffer = nil
	}
	return append(to, '"')
}

// text returns the next string. It may lie in *scratch.
func (s *scanner) text(scratch *[]byte) []byte {
	raw := s.quoted((*scratch)[:0], maxStringBytes)
	*scratch = raw
	if bytes.IndexByte(raw, '\\') >= 0 {
		var decoded string
		if json.Unmarshal(raw, &decoded) == nil {
			return []byte(decoded)
		}
	}
	return raw[1 : len(raw)-1]
}

// value passes over the next value, and returns about limit bytes of it.
func (s *scanner) value(limit int) []byte {
	var kept []byte
	for depth := 0; ; {
		b := s.peek()
		switch {
		case s.err != nil, depth == 0 && (b == ',' || b == '}' || b == ']'):
			return kept
		case b == '"':
			kept = s.quoted(kept, limit)
		default:
			kept, s.buffer = append(kept, b), s.buffer[1:]
		}
		kept = kept[:min(len(kept), limit)]
		switch b {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
}
