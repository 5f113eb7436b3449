package chrometrace

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// cursor is a position in JSON that jsontext has already checked. On other text it gives nonsense, but
// always ends. jsontext cannot skip its checks, and takes 1.5 to 2 times the CPU to walk a browser's
// trace again; two such walks, to index and to load, are about half of the time that reading one takes.
type cursor struct {
	data []byte
	at   int
}

// peek returns the first byte of the next token, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.data); c.at++ {
		if b := c.data[c.at]; b > ' ' && b != ',' && b != ':' {
			return b
		}
	}
	return 0
}

// enter steps into an object or an array, and passes over any other value.
func (c *cursor) enter(opening byte) bool {
	if c.peek() != opening {
		c.value()
		return false
	}
	c.at++
	return true
}

// more reports whether the object or array has more, and otherwise leaves it.
func (c *cursor) more() bool {
	b := c.peek()
	if b == '}' || b == ']' {
		c.at++
	}
	return b != '}' && b != ']' && b != 0
}

// members calls read with each name of an object. A value that it leaves is skipped.
func (c *cursor) members(read func(name []byte)) {
	for isObject := c.enter('{'); isObject && c.more(); {
		name := c.text()
		before := c.at
		read(name)
		if c.at == before {
			c.value()
		}
	}
}

// elements calls read for each element of an array. It must take the element.
func (c *cursor) elements(read func()) {
	for isArray := c.enter('['); isArray && c.more(); {
		read()
	}
}

// value takes the next value and returns its text.
func (c *cursor) value() []byte {
	first := c.peek()
	start := c.at
	switch first {
	case '"':
		c.skipString()
	case '{', '[':
		c.skipNested()
	case 0:
	default:
		c.at++
		for c.at < len(c.data) && !endsLiteral(c.data[c.at]) {
			c.at++
		}
	}
	return c.data[start:c.at]
}

func endsLiteral(b byte) bool { return b <= ' ' || b == ',' || b == '}' || b == ']' }

// skipString passes over a string, and reports whether it has an escape.
func (c *cursor) skipString() (escaped bool) {
	data, at := c.data, c.at+1
	for at < len(data) {
		if at+8 <= len(data) {
			// Eight bytes at a time: the top bit of the first quote or backslash is set.
			const ones, tops = 0x0101010101010101, 0x8080808080808080
			word := binary.LittleEndian.Uint64(data[at:])
			quotes, backslashes := word^(ones*'"'), word^(ones*'\\')
			found := ((quotes-ones)&^quotes | (backslashes-ones)&^backslashes) & tops
			at += bits.TrailingZeros64(found) / 8
			if found == 0 {
				continue
			}
		}
		if data[at] == '"' {
			break
		} else if data[at] == '\\' {
			at, escaped = at+1, true
		}
		at++
	}
	c.at = min(at+1, len(data))
	return escaped
}

func (c *cursor) skipNested() {
	for depth := 0; c.at < len(c.data); {
		switch c.data[c.at] {
		case '"':
			c.skipString()
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		c.at++
		if depth == 0 {
			return
		}
	}
}

// text takes a string and returns its content. Any other value is given as it is written.
func (c *cursor) text() []byte {
	if c.peek() != '"' {
		return c.value()
	}
	start := c.at
	if c.skipString() || c.at-start < 2 {
		// The only error left is invalid UTF-8, which is replaced.
		unquoted, _ := jsontext.AppendUnquote(nil, c.data[start:c.at])
		return unquoted
	}
	return c.data[start+1 : c.at-1]
}

// number takes a number, also one in quotes or with a fraction. Anything else is 0.
func (c *cursor) number() float64 {
	number, err := strconv.ParseFloat(string(c.text()), 64)
	if err != nil || !(-1<<62 < number && number < 1<<62) {
		return 0
	}
	return number
}

func (c *cursor) integer() int64 { return int64(c.number()) }

// hex takes an amount or an id, which Chromium writes as a string of hex digits. A
// negative one wraps around, as in its counters.
func (c *cursor) hex() (value uint64, ok bool) {
	if b := c.peek(); b == '-' || '0' <= b && b <= '9' {
		return uint64(c.integer()), true
	}
	return parseHex(c.text())
}

func parseHex(text []byte) (value uint64, ok bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	digits = bytes.TrimPrefix(digits, []byte("0x"))
	for _, digit := range digits {
		switch lower := digit | ' '; {
		case value>>60 != 0:
			return 0, false
		case '0' <= digit && digit <= '9':
			value = value<<4 | uint64(digit-'0')
		case 'a' <= lower && lower <= 'f':
			value = value<<4 | uint64(lower-'a'+10)
		default:
			return 0, false
		}
	}
	if negative {
		value = -value
	}
	return value, len(digits) > 0
}
