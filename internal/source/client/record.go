package client

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
)

// privateMark starts a string or a path element that must not survive
// anonymizing.
const privateMark = "!"

// record is one line from a client. Its methods consume the fields in order and
// keep the first error, so a caller reads them all and then checks once.
type record struct {
	verb string
	rest string // what is unread, with its leading space
	err  error
}

// parseRecord reports whether line, without its newline, is a record at all.
func parseRecord(line string) (record, bool) {
	end := 0
	for end < len(line) && 'a' <= line[end] && line[end] <= 'z' {
		end++
	}
	if end == 0 || end < len(line) && line[end] != ' ' {
		return record{}, false
	}
	return record{verb: line[:end], rest: line[end:]}, true
}

func (r *record) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// field returns the next positional field, still escaped.
func (r *record) field() string {
	if r.rest == "" {
		r.failf("its %q record lacks a field", r.verb)
		return ""
	}
	field, _, _ := strings.Cut(r.rest[1:], " ")
	r.rest = r.rest[1+len(field):]
	return field
}

// option returns the value of key=value among the unread fields, or "".
func (r *record) option(key string) string {
	for field := range strings.SplitSeq(r.rest, " ") {
		if name, value, _ := strings.Cut(field, "="); name == key {
			return value
		}
	}
	return ""
}

func (r *record) flag(key string) bool { return r.option(key) == "1" }

// integer converts a field that must lie between low and high.
func (r *record) integer(field string, low, high int64) int64 {
	value, err := strconv.ParseInt(field, 10, 64)
	if err != nil || value < low || value > high {
		r.failf("its %q record has %.24q where a whole number from %d to %d belongs", r.verb, field, low, high)
		return 0
	}
	return value
}

func (r *record) count() int64 { return r.integer(r.field(), 0, math.MaxInt64) }

// optionalInteger returns 0 for an option that is absent.
func (r *record) optionalInteger(key string, low, high int64) int64 {
	if field := r.option(key); field != "" {
		return r.integer(field, low, high)
	}
	return 0
}

func (r *record) unsigned() uint64 {
	field := r.field()
	value, err := strconv.ParseUint(field, 10, 64)
	if err != nil {
		r.failf("its %q record has %.24q where an unsigned 64-bit number belongs", r.verb, field)
	}
	return value
}

// text decodes a string field.
func (r *record) text(field string) (text string, private bool) {
	field, private = strings.CutPrefix(field, privateMark)
	if strings.Contains(field, "%") {
		var err error
		field, err = url.PathUnescape(field)
		if err != nil {
			r.failf("its %q record has a %% that two hexadecimal digits do not follow", r.verb)
		}
	}
	return strings.ToValidUTF8(field, "\uFFFD"), private
}

// name decodes a short string for which the model has no private form.
func (r *record) name(field string) string {
	name, private := r.text(field)
	if private {
		return withheld
	}
	return shorten(name, maxNameBytes)
}

// shorten cuts text between two characters.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:limit], ""))
}

// withheld stands in for a private string where no flag can protect it.
const withheld = "(private)"

// path is the decoded name of a node.
type path struct {
	text    string
	private uint64 // as Node.PrivateElements
	depth   int
}

func (r *record) path() path {
	field := r.field()
	p := path{text: field, depth: strings.Count(field, "/") + 1}
	if p.depth > maxPathDepth {
		r.failf("a path has more than %d elements", maxPathDepth)
		return path{}
	}
	if !isPlain(field) {
		elements := strings.Split(field, "/")
		for i, escaped := range elements {
			element, private := r.text(escaped)
			if private {
				p.private |= 1 << i
			}
			elements[i] = strings.ReplaceAll(element, "/", `\`)
		}
		p.text = strings.Join(elements, "/")
	}
	switch {
	case len(p.text) > maxPathBytes:
		r.failf("a path is longer than %d bytes", maxPathBytes)
	case p.text == "" || p.text[0] == '/' || p.text[len(p.text)-1] == '/' || strings.Contains(p.text, "//"):
		r.failf("a path has an empty element; look for a leading, trailing or doubled slash")
	}
	return p
}

// isPlain reports whether a field stands for itself, as nearly all do.
func isPlain(field string) bool {
	for i := range len(field) {
		if c := field[i]; c == '%' || c == privateMark[0] || c >= 0x80 {
			return false
		}
	}
	return true
}

// String returns the path for a message, which has no private form.
func (p path) String() string {
	elements := strings.Split(p.text, "/")
	for i := range elements {
		if p.private&(1<<i) != 0 {
			elements[i] = withheld
		}
	}
	return strings.Join(elements, "/")
}
