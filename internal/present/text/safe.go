// Package text presents tables and answers as text, JSON and CSV.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Width is the number of columns that prose and trees are laid out for.
const Width = 80

// Safe spells out whatever could steer a terminal or hide in it: control and
// direction characters, and bytes that are not UTF-8. Names come from the target.
func Safe(text string) string {
	if !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n':
			safe.WriteString(`\n`)
		case r == '\t':
			safe.WriteString(`\t`)
		case size == 1 && isUnsafe(r):
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case isUnsafe(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}

func isUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Shorten cuts the middle out of a text that is longer than width.
func Shorten(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width || width < 3 {
		return text
	}
	head := (width - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-1-head):])
}

// Wrap breaks a text into lines that fit Width. The first starts with prefix, and
// the others are indented as far.
func Wrap(prefix, text string) string {
	indent := utf8.RuneCountInString(prefix)
	return prefix + strings.Join(fill(words(Safe(text)), Width-indent), "\n"+strings.Repeat(" ", indent)) + "\n"
}

// words splits a text at its spaces, and keeps a value with its unit.
func words(text string) []string {
	var list []string
	for word := range strings.FieldsSeq(text) {
		unit := strings.TrimRight(word, ".,;:)")
		isUnit := strings.HasSuffix(unit, "iB") || unit == "s" || unit == "ms"
		if last := len(list) - 1; last >= 0 && (isUnit || list[last] == "(pid") {
			list[last] += " " + word
		} else {
			list = append(list, word)
		}
	}
	return list
}

func fill(pieces []string, width int) []string {
	var lines []string
	for _, piece := range pieces {
		last := len(lines) - 1
		if last >= 0 && utf8.RuneCountInString(lines[last])+1+utf8.RuneCountInString(piece) <= width {
			lines[last] += " " + piece
		} else {
			lines = append(lines, piece)
		}
	}
	return lines
}

// Style adds colour, if it is true.
type Style bool

func (s Style) paint(code, text string) string {
	if !s || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks the answer itself.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Dim marks what the eye may pass over.
func (s Style) Dim(text string) string { return s.paint("2", text) }

// Warning marks what limits the answer.
func (s Style) Warning(text string) string { return s.paint("33", text) }

// Labelled wraps a text after a label, which paint colours.
func Labelled(label string, paint func(string) string, text string) string {
	return paint(label) + Wrap(label+" ", text)[len(label):]
}
