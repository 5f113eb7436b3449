package secret

import "strings"

// syntax is the kind of text that is scanned.
type syntax int

const (
	prose syntax = iota
	commandLine
	// nodePath is prose in which no secret reaches over a "/", so that a tree keeps its shape.
	nodePath
)

const (
	// separator stands between the arguments of a process, which cannot hold it.
	separator = "\x00"
	blanks    = " \t\r\n"
	wordEnds  = blanks + separator
	quotes    = "\"'`"
	// lookahead bounds each search that may find nothing, which keeps the scan linear.
	lookahead = 512
)

// scanner goes from name to name, and lets what follows a name decide whether a secret comes next.
type scanner struct {
	text string
	syntax
	out    strings.Builder
	copied int // how much of text is accounted for in out

	// previous is the name before the present one.
	previous string
	// short has the short options of the program that the present command has named.
	short shortOptions
	// quote is the one that has been open since then, if any. It is the separator if the program
	// is a whole argument, since no shell reads the others.
	quote    byte
	isQuoted bool
}

func scan(text string, syntax syntax) string {
	s := scanner{text: text, syntax: syntax}
	for i := 0; i < len(text); {
		if !isNameByte(text[i]) {
			i = s.pass(i)
			continue
		}
		end := s.nameEnd(i)
		s.visit(i, end)
		s.previous, i = text[i:end], max(end, s.copied)
	}
	if s.copied == 0 {
		return text
	}
	return s.out.String() + text[s.copied:]
}

// pass goes over a sign between names, and notes where a command ends.
func (s *scanner) pass(i int) (next int) {
	switch b := s.text[i]; {
	case s.isEscape(i):
		return i + len("%3F")
	case s.isQuoted:
		s.isQuoted = b != s.quote || b == separator[0]
	case isOneOf(b, quotes):
		s.isQuoted, s.quote = true, b
	case b == ';' || b == '|' || b == '&' && s.at(i+1) == '&':
		s.short = shortOptions{}
	}
	return i + 1
}

// isEscape is true where a URL has one of the signs that stand around a name, such as "%3D" for "=".
func (s *scanner) isEscape(i int) bool {
	return s.at(i) == '%' && isOneOf(s.at(i+1), "235") && isOneOf(s.at(i+2), "0123456789ABCDEFabcdef")
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }

func isNameByte(b byte) bool { return isLetter(b) || isDigit(b) || b == '_' || b == '-' || b == '.' }

func isOneOf(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }

// at returns a byte of the text, which has a separator on either side.
func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return separator[0]
	}
	return s.text[i]
}

func (s *scanner) nameEnd(i int) int {
	for isNameByte(s.at(i)) {
		i++
	}
	return i
}

// skip returns the first place from i whose byte is not in set.
func (s *scanner) skip(i int, set string) int {
	for i < len(s.text) && isOneOf(s.text[i], set) {
		i++
	}
	return i
}

// until returns the first place from i whose byte is in set or ends an argument.
func (s *scanner) until(i int, set string) int { return s.untilWithin(i, len(s.text), set) }

func (s *scanner) untilWithin(i, limit int, set string) int {
	for limit = min(limit, len(s.text)); i < limit; i++ {
		if b := s.text[i]; b == separator[0] || isOneOf(b, set) || b == '/' && s.syntax == nodePath {
			break
		}
	}
	return i
}

// mask replaces a span that lies after all earlier ones.
func (s *scanner) mask(start, end int) {
	if start < s.copied || start >= end {
		return
	}
	s.out.WriteString(s.text[s.copied:start])
	s.copied = end
	if isMask(s.text[start:end]) {
		s.out.WriteString(s.text[start:end])
	} else {
		s.out.WriteString(Mask)
	}
}

// isMask also knows the numbered masks of node paths.
func isMask(text string) bool {
	number, found := strings.CutPrefix(text, Mask)
	return found && isNumber(number)
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// visit masks the secret that the name from start to end announces, if any.
func (s *scanner) visit(start, end int) {
	done := func() bool { return s.copied > start }
	if s.syntax == commandLine {
		s.maskShortOption(start, end)
		s.maskEchoed(start, end)
	}
	if !done() {
		s.maskToken(start, end)
	}
	switch {
	case done():
	case strings.HasPrefix(s.text[end:], "://") || strings.HasPrefix(s.text[end:], `:\\`):
		s.maskUserInfo(s.text[start:end], end+len("://"))
	default:
		s.maskAssignment(start, end)
		if !done() {
			s.maskLogin(start, end)
		}
		if !done() {
			s.maskNextWord(start, end)
		}
	}
}
