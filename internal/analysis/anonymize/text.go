package anonymize

import (
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// What is looked for in free text. A backslash counts as a slash, because
// Firefox writes it for one inside the name of a node.
const (
	url = `[A-Za-z][A-Za-z0-9+.-]*:[/\\]{2}[^\s"]*|\bdata:[a-z]+[/\\][^\s"]*`
	// A path may have spaces, so it runs to the end of the clause or the next path.
	pathWord     = `(?:[^\s"]*[^\s":;,])`
	absolutePath = `\B[~.]{0,2}[/\\]` + pathWord + `(?: [^\s"/\\]` + pathWord + `?)*`
	email        = `[\w.+-]+@[\w-]+(?:\.[\w-]+)+`
	ipv4         = `\b\d{1,3}(?:\.\d{1,3}){3}\b`
	ipv6         = `\[[0-9A-Fa-f]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]+\]|\b[0-9A-Fa-f]{4}:(?:[0-9A-Fa-f]{0,4}:){1,6}[0-9A-Fa-f]{1,4}\b`
	domain       = `(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|dev|app|cloud|internal|local|lan|corp|example|test)\b(?:[./:][^\s"]*)?`
	quotation    = `"(?:[^"\\]|\\.)*"`
)

var (
	locations  = regexp.MustCompile(url + "|" + absolutePath)
	addresses  = regexp.MustCompile(strings.Join([]string{url, absolutePath, email, ipv4, ipv6, domain}, "|"))
	quotations = regexp.MustCompile(quotation)

	startsAsURL    = regexp.MustCompile("^(?:" + url + ")")
	startsAsDomain = regexp.MustCompile("^(?:" + domain + ")")
)

// text filters free text.
func (s *scrubber) text(text string) string {
	return s.replaceAll(text, addresses, `/\.:`)
}

// symbol filters the name of a function or class. Many of those look like
// domains, as java.net.URL and github.com/google/pprof do.
func (s *scrubber) symbol(name string) string {
	return s.replaceAll(name, locations, `/\`)
}

// label filters a name that sizes are grouped by. Different labels must stay
// different, which taking away their directories would not ensure.
func (s *scrubber) label(name string) string {
	if !s.anonymize {
		return name
	}
	return s.text(name)
}

// value filters text that its provider may have marked private.
func (s *scrubber) value(text string, private bool) string {
	if private && s.anonymize {
		return s.hide(text)
	}
	return s.text(text)
}

// message filters an error message. What it quotes came from the target, and may be
// the very name that was marked private.
func (s *scrubber) message(text string) string {
	if s.anonymize {
		text = quotations.ReplaceAllStringFunc(text, func(quoted string) string {
			return `"` + s.hide(quoted[1:len(quoted)-1]) + `"`
		})
	}
	return s.text(text)
}

func (s *scrubber) problem(p model.Problem) model.Problem {
	p.Source, p.Text = s.label(p.Source), s.message(p.Text)
	return p
}

// replaceAll filters the matches of pattern, each of which has one of the bytes
// in hints, and the hidden words. It repeats until nothing changes, because one
// replacement can bring about another match.
func (s *scrubber) replaceAll(text string, pattern *regexp.Regexp, hints string) string {
	for previous := ""; text != previous; {
		previous = text
		switch {
		case !strings.ContainsAny(text, hints):
		case s.anonymize:
			text = pattern.ReplaceAllStringFunc(text, s.hideMatch)
		case s.stripPaths:
			text = locations.ReplaceAllStringFunc(text, stripDirectory)
		}
		text = s.words(text)
	}
	return text
}

// hideMatch leaves the punctuation that closes what the match stood in.
func (s *scrubber) hideMatch(match string) string {
	secret := match
	if !strings.HasPrefix(match, "[") {
		secret = strings.TrimRight(match, `)]>',;.`)
	}
	return s.hide(secret) + match[len(secret):]
}
