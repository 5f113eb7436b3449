// Package wire writes and reads the lines of the memcensus client protocol.
package wire

import (
	"strconv"
	"strings"
)

// Unicode reserves these noncharacters for a program's internal use. They carry
// privacy through string concatenation, and never leave the process.
const (
	privateMark = "\uFDD0"
	quotedSlash = "\uFDD1"
)

// The limits that keep a line short enough for the recorder even if every byte
// is escaped.
const (
	MaxPathBytes = 4096
	maxTextBytes = 2048
)

// Private returns text marked as private and as a single path element.
func Private(text string) string {
	return privateMark + strings.ReplaceAll(text, "/", quotedSlash)
}

// Line is a buffer to which records are appended field by field.
type Line []byte

// Begin starts a record.
func (l Line) Begin(verb string) Line { return append(l, verb...) }

// End finishes a record.
func (l Line) End() Line { return append(l, '\n') }

// Key starts an option, whose value the next call adds.
func (l Line) Key(name string) Line { return append(append(append(l, ' '), name...), '=') }

// field adds the space before a field, unless Key has started an option.
// Text escapes "=", so only Key leaves one at the end.
func (l Line) field() Line {
	if l[len(l)-1] == '=' {
		return l
	}
	return append(l, ' ')
}

// Int adds a signed number.
func (l Line) Int(n int64) Line { return strconv.AppendInt(l.field(), n, 10) }

// Uint adds an unsigned number.
func (l Line) Uint(n uint64) Line { return strconv.AppendUint(l.field(), n, 10) }

// Bool adds 1 or 0.
func (l Line) Bool(b bool) Line {
	if b {
		return l.Int(1)
	}
	return l.Int(0)
}

// Option adds an option whose value is a string, unless that is empty.
func (l Line) Option(name, value string) Line {
	if value == "" {
		return l
	}
	return l.Key(name).Text(value)
}

// Text adds a string, cut short if it is very long.
func (l Line) Text(text string) Line { return l.field().escape(text, maxTextBytes) }

// Path adds the name of a node.
func (l Line) Path(path string) Line {
	l = l.field()
	for {
		element, rest, more := strings.Cut(path, "/")
		l = l.escape(element, MaxPathBytes)
		if !more {
			return l
		}
		l, path = append(l, '/'), rest
	}
}

func (l Line) escape(text string, limit int) Line {
	const hex = "0123456789ABCDEF"
	if strings.Contains(text, privateMark) {
		l = append(l, '!')
	}
	for i := 0; i < min(len(text), limit); i++ {
		switch c := text[i]; {
		case c == privateMark[0] && strings.HasPrefix(text[i:], privateMark):
			i += len(privateMark) - 1
		case c == quotedSlash[0] && strings.HasPrefix(text[i:], quotedSlash):
			i += len(quotedSlash) - 1
			l = append(l, "%2F"...)
		case c <= ' ' || c == '%' || c == '!' || c == '=':
			l = append(l, '%', hex[c>>4], hex[c&15])
		default:
			l = append(l, c)
		}
	}
	return l
}

// Unescape returns the string that a field stands for.
func Unescape(field string) (text string, private bool) {
	field, private = strings.CutPrefix(field, "!")
	plain := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == '%' && i+2 < len(field) {
			if value, err := strconv.ParseUint(field[i+1:i+3], 16, 8); err == nil {
				c = byte(value)
				i += 2
			}
		}
		plain = append(plain, c)
	}
	return string(plain), private
}
