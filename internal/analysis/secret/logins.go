package secret

import (
	"regexp"
	"strings"
)

// longestUser is the length from which the name of a user is taken for a token.
const longestUser = 20

// maskUserInfo handles the USER:PASSWORD@ of a URL whose authority begins at from.
func (s *scanner) maskUserInfo(scheme string, from int) {
	const urlEnds = blanks + `"<>`
	limit := from + 8*lookahead // a token can be long, and the search ends at the next URL
	end := s.untilWithin(from, limit, urlEnds+`/\`)
	authority := s.text[from:end]
	at := strings.LastIndexByte(authority, '@')
	if query := strings.IndexByte(authority, '?'); query >= 0 && query < at && strings.Contains(authority[query:at], "=") {
		at = -1
	}
	colon := strings.IndexByte(authority, ':')
	switch {
	case at >= 0 && (colon < 0 || colon >= at-1):
		// On the web and for some servers, a user without a password is a token.
		if at >= longestUser || strings.Contains(scheme, "http") || tokenSchemes[scheme] {
			s.mask(from, from+at)
		}
	case at >= 0 && colon >= longestUser:
		s.mask(from, from+at)
	case at >= 0:
		s.maskPassword(from+colon+1, from+at)
	case colon >= 0 && s.isCutLogin(from, from+colon, end):
		// The password holds a "/" that nobody escaped, or the text was cut before the "@".
		if host := s.untilWithin(end, end+lookahead, urlEnds+"@"); s.at(host) == '@' {
			end = host
		}
		s.maskPassword(from+colon+1, end)
	}
}

// isCutLogin reports whether an authority without "@" has something else than a port after its colon.
func (s *scanner) isCutLogin(from, colon, end int) bool {
	port := s.text[colon+1 : min(end, s.nameEnd(colon+1))]
	if isOneOf(s.at(from), "[*") || isOneOf(s.at(colon+1), "${%*") || colon+1 == end {
		return false
	}
	const mostPortDigits = 5
	return port == "" || len(port) > mostPortDigits || !isNumber(strings.TrimRight(port, "."))
}

func (s *scanner) maskPassword(start, end int) {
	if !variable.MatchString(s.text[start:end]) {
		s.mask(start, end)
	}
}

// maskLogin handles USER:PASSWORD@HOST without a scheme, and Oracle's USER/PASSWORD@HOST.
func (s *scanner) maskLogin(start, end int) {
	isOracle := s.at(end) == '/' && (s.short.oracle && isOneOf(s.at(start-1), wordEnds+quotes+"=") || s.previous == "thin")
	if !isOracle && (s.at(end) != ':' || !isOneOf(s.at(start-1), wordEnds+quotes+"=")) {
		return
	}
	at := s.untilWithin(end+1, end+lookahead, blanks+`"/\`)
	if last := strings.LastIndexByte(s.text[end:at], '@'); last > 0 {
		at = end + last
	}
	// The digest of an image and the version of a package follow an "@" too.
	isHost := s.at(at) == '@' && !strings.HasPrefix(s.text[at:], "@sha256:") && !notLogins[s.text[start:end]]
	if isHost || isOracle && s.at(at) != '/' {
		s.maskPassword(end+1, at)
	}
}

var (
	notLogins    = setOf("mailto npm jsr jdbc sip format tformat")
	tokenSchemes = setOf("redis rediss valkey nats ws wss")
	loginOptions = setOf("--user --login --userpass")
)

// tokenShapes are the beginnings by which services mark their tokens. rest is the least that must
// follow. It is low where nothing else begins so, since the kernel cuts a name at 15 bytes.
var tokenShapes = []struct {
	prefixes string
	rest     int
}{
	{"ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- xoxb- xoxp- xoxa- xoxs- xapp- sk_live_ sk_test_ rk_live_", 1},
	{"whsec_ shpat_ dop_v1_ dckr_pat_ pypi-AgE sk-ant- sk-proj- ya29. AIzaSy AGE-SECRET-KEY- glsa_ tskey- eyJhbGc eyJ0eXA", 1},
	{"AKIA ASIA AIza hvs.", 16},
	{"sk- hf_ npm_ SG. eyJ", 30},
}

// tokenRests has tokenShapes by the first byte of a prefix, since every name is looked up.
var tokenRests = func() (byFirst [256]map[string]int) {
	for _, shape := range tokenShapes {
		for prefix := range strings.FieldsSeq(shape.prefixes) {
			if byFirst[prefix[0]] == nil {
				byFirst[prefix[0]] = map[string]int{}
			}
			byFirst[prefix[0]][prefix] = shape.rest
		}
	}
	return byFirst
}()

// webhooks maps a host to the start of the URLs whose remaining path is a secret.
var webhooks = map[string]string{"hooks.slack.com": "/services/", "discord.com": "/api/webhooks/", "api.telegram.org": "/bot"}

// maskToken handles a name that is itself a secret, or begins one.
func (s *scanner) maskToken(start, end int) {
	name := s.text[start:end]
	if name == "-----BEGIN" && strings.Contains(s.text[end:s.untilWithin(end, end+lookahead, "-")], "PRIVATE KEY") {
		s.mask(start, s.until(end, quotes))
		return
	}
	if path, known := webhooks[name]; known && strings.HasPrefix(s.text[end:], path) {
		s.mask(end+len(path), s.until(end+len(path), blanks+quotes))
		return
	}
	const shortestPrefix, longestPrefix = 3, 15
	for size := shortestPrefix; tokenRests[name[0]] != nil && size <= min(len(name), longestPrefix); size++ {
		rest, known := tokenRests[name[0]][name[:size]]
		// Words that only begin like a token, such as npm_config_cache, are in one case and have no digit.
		if known && len(name)-size >= rest && (rest == 1 || isRandom(name[size:])) {
			s.mask(start, end)
			return
		}
	}
}

func isRandom(text string) bool {
	return text != strings.ToLower(text) || strings.ContainsAny(text, "0123456789") && !strings.ContainsAny(text, "_-.")
}

// maskLoginOption handles `--user USER:PASSWORD` of any program. A number there is that of a group.
func (s *scanner) maskLoginOption(end int) {
	if end == len(s.text) {
		return
	}
	ends := s.wordEnds(end + 1)
	colon := s.untilWithin(end+1, end+lookahead, blanks+":")
	if s.at(colon) == ':' && !isNumber(strings.Trim(s.text[end+1:colon], quotes)) && s.at(colon+1) != '/' {
		s.maskPassword(s.value(colon+1, ends))
	}
}

// readsSecret matches a command that takes a secret from its standard input.
var readsSecret = regexp.MustCompile(`^\|[^|;&]*(?:-(?:password|pass|token)-stdin|passwd --stdin|--with-token|--passphrase-fd[ =]0|\bsudo -k?S|\bchpasswd|\bkinit)\b`)

// maskEchoed handles `echo PASSWORD | docker login --password-stdin`.
func (s *scanner) maskEchoed(start, end int) {
	if name := s.text[start:end]; name != "echo" && name != "printf" || s.at(end) != ' ' {
		return
	}
	pipe := s.untilWithin(end, end+lookahead, "|\n")
	if s.at(pipe) != '|' || !readsSecret.MatchString(s.text[pipe:s.untilWithin(pipe+1, pipe+lookahead, "|\n")]) {
		return
	}
	text := strings.TrimSpace(s.text[end:pipe])
	if !variable.MatchString(strings.Trim(text[strings.LastIndexByte(text, ' ')+1:], `"`)) {
		s.mask(s.skip(end, " "), s.skip(end, " ")+len(text))
	}
}
