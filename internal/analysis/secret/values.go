package secret

import (
	"regexp"
	"strings"
)

// maskAssignment handles NAME=VALUE, "NAME": VALUE, and the headers of HTTP.
func (s *scanner) maskAssignment(start, end int) {
	if s.isEscape(end) {
		s.maskEscapedAssignment(start, end)
		return
	}
	sign := s.skip(end, quotes+`\] `)
	if !isOneOf(s.at(sign), "=:") || s.at(sign) == ':' && isOneOf(s.at(sign+1), `:\`) && s.at(sign+2) != '"' {
		return
	}
	name := s.text[start:end]
	kind := classify(name)
	if isOneOf(s.at(start-1), "?&#") && secretParameters[name] && s.nameEnd(sign+1)-sign > shortestTicket {
		kind = key
	}
	if isMacro := strings.HasPrefix(name, "-D") && name == strings.ToUpper(name); isMacro && kind == password {
		kind = key // as in cc -DUSE_TOKEN=1
	}
	isQuoted := isOneOf(s.at(end), quotes+`\`)
	if kind == harmless || s.at(sign) == ':' && !isQuoted && !s.colonAssigns(start, name, kind) {
		return
	}
	from := sign + 1
	// After a bare "=", a space means that the value is empty.
	if s.at(sign) == ':' || sign > end || s.at(from) == '>' {
		from = s.skip(from, "> \t")
	}
	ends := s.valueEnds(start)
	switch {
	case isQuoted:
		ends = blanks + ",}"
	case s.at(sign) == ':' && ends == "" && kind != header:
		ends = "\r\n" // an argument may be a whole file of settings
	}
	if kind == header {
		s.maskHeader(from, ends)
	} else {
		s.maskValue(kind, from, ends)
	}
}

// maskEscapedAssignment handles a parameter of a URL that is itself a parameter, and user%5Bpassword%5D=VALUE.
func (s *scanner) maskEscapedAssignment(start, end int) {
	after := func(i int, sign string) int {
		if strings.EqualFold(s.text[i:min(i+len(sign), len(s.text))], sign) {
			return i + len(sign)
		}
		return i
	}
	sign := after(end, "%5D")
	if from, kind := max(after(sign, "%3D"), after(sign, "=")), classify(s.text[start:end]); from > sign && kind != harmless {
		s.maskValue(kind, from, parameterEnds)
	}
}

const parameterEnds = blanks + quotes + "&#)"

// colonAssigns tells "X-Api-Key: x" and "{token: x}" from "open /run/token: denied".
func (s *scanner) colonAssigns(start int, name string, kind kind) bool {
	if s.at(start-1) == '/' && s.at(start-2) != ' ' && s.at(start-2) != separator[0] {
		return false
	}
	return kind != key && s.syntax == commandLine || kind == header || strings.ContainsAny(name, "-_") ||
		isOneOf(s.at(start-1), "{,") || s.at(start-1) == ' ' && isOneOf(s.at(start-2), "{,")
}

// valueEnds returns the bytes that end the value of the name at start. They depend on what the name stands in.
func (s *scanner) valueEnds(start int) string {
	switch before := s.at(start - 1); {
	case before == '?' || before == '&' || before == '#':
		return parameterEnds
	case before == ';':
		return ";\n" + quotes
	case before == ',' || before == '{':
		return blanks + ",}"
	case isOneOf(before, quotes):
		return string(before)
	case before == separator[0] && start > 0 && !isScriptOption(s.previous):
		return ""
	}
	return blanks
}

// isScriptOption is true of the -c of a shell, also at the end of other letters.
func isScriptOption(name string) bool {
	return len(name) > 1 && name[0] == '-' && name[1] != '-' && name[len(name)-1] == 'c' || name == "--command"
}

// value returns the span of the value at from, without its quotes.
func (s *scanner) value(from int, ends string) (start, end int) {
	start = from
	if s.at(start) == '\\' && isOneOf(s.at(start+1), quotes) {
		end = s.until(start+2, string(s.at(start+1)))
		return start + 2, start + 2 + len(strings.TrimSuffix(s.text[start+2:end], `\`))
	}
	if quote := s.at(start); isOneOf(quote, quotes) && ends != "" {
		end = s.until(start+1, string(quote))
		for s.at(end) == quote && s.at(end-1) == '\\' {
			end = s.until(end+1, string(quote))
		}
		return start + 1, end
	}
	end = s.until(start, ends)
	for s.at(end) == ' ' && s.at(end-1) == '\\' {
		end = s.until(end+1, ends)
	}
	if ends != "" {
		// A few of the last bytes may close what the value stands in.
		const mostClosers = 4
		end = max(end-mostClosers, start+len(strings.TrimRight(s.text[start:end], quotes+`\;,)`)))
	}
	if s.syntax == prose && end > start && strings.HasPrefix(s.text[end-1:], ": ") { // cannot load URL: reason
		end--
	}
	return start, end
}

func (s *scanner) maskValue(kind kind, from int, ends string) {
	// A harmless value is read again, which takes linear time only because it is short.
	if start, end := s.value(from, ends); end-start > lookahead || !isHarmless(kind, s.text[start:end]) {
		s.mask(start, end)
	}
}

var (
	switchValues = setOf("true false yes no on off none null auto")
	methods      = setOf("basic digest bearer token password trust peer md5 scram-sha-256 oauth oauth2 oidc jwt ldap kerberos")
	schemes      = setOf("bearer basic token digest negotiate ntlm apikey bot oauth")
	variable     = regexp.MustCompile(`^\$(?:[A-Z_][A-Z_]*\d?|\{\w+\}|\([a-z]+)$`)
	keyFile      = regexp.MustCompile(`^[\w./~-]+\.(?:pem|key|crt|der|json|p12|pfx|jks|pub|txt|gpg|asc|ya?ml)$`)
	filePath     = regexp.MustCompile(`^[.~]{0,2}(?:/[a-z0-9_.-]+){2,}$|^/(?:etc|home|opt|run|tmp|usr|var|Users)/[\w./:@-]+$`)
)

// isHarmless is true of a value that only switches something, or says where the secret is.
func isHarmless(kind kind, value string) bool {
	const longestSetting = 3 // as in `sort --key=2` and `ffmpeg -pass 1`
	return switchValues[strings.ToLower(value)] || variable.MatchString(value) || filePath.MatchString(value) ||
		kind != password && (methods[value] || keyFile.MatchString(value) || len(value) <= longestSetting && isNumber(value))
}

// maskHeader keeps the scheme of an authorization, and masks all cookies.
func (s *scanner) maskHeader(from int, ends string) {
	if isOneOf(s.at(from), quotes) {
		from, ends = from+1, string(s.at(from))
	}
	if end := s.nameEnd(from); s.at(end) == ' ' && schemes[strings.ToLower(s.text[from:end])] {
		from = s.skip(end, " ")
	}
	start, end := s.value(from, ends)
	for strings.HasPrefix(s.text[end:], "; ") && s.at(s.nameEnd(end+2)) == '=' {
		_, end = s.value(end+2, ends)
	}
	if !variable.MatchString(s.text[start:end]) {
		s.mask(start, end)
	}
}

// maskNextWord handles `--api-token VALUE`, `config set token VALUE`, `Bearer VALUE` and the passwords of SQL.
func (s *scanner) maskNextWord(start, end int) {
	name, from := s.text[start:end], s.skip(end, wordEnds)
	if isOneOf(s.at(end), quotes) && s.at(end+1) == ',' { // a list of arguments in code
		from = s.skip(end+2, blanks)
	}
	if from == end || from == len(s.text) {
		return
	}
	kind := harmless
	switch {
	case name == "Bearer":
		kind = key
	case s.syntax != commandLine:
	case s.short.command != "" && strings.EqualFold(name, s.short.command):
		kind = password
	case name[0] == '-' && !isOneOf(s.at(start-1), "/="), strings.EqualFold(s.previous, "set"):
		kind = classify(name)
	case s.at(from) == '\'' && (strings.EqualFold(name, "password") ||
		strings.EqualFold(name, "by") && !strings.EqualFold(s.previous, "order")):
		kind = password
	}
	if kind != harmless && !s.isOption(from) {
		s.maskValue(kind, from, s.wordEnds(from))
	}
}

// isOption is true where an option follows one that turns out to have no value, as in `psql --password -h db`.
func (s *scanner) isOption(i int) bool {
	return s.at(i) == '-' && (s.at(i+1) == '-' || s.nameEnd(i) <= i+len("-h")) ||
		s.at(i) == '|' || s.at(i) == '&' && s.at(i+1) == '&'
}

// wordEnds returns the bytes that end the word at i. A whole argument may hold any.
func (s *scanner) wordEnds(i int) string {
	if i > 0 && s.at(i-1) == separator[0] {
		return ""
	}
	return blanks
}

// maskShortOption handles the options that mean a password only to one program.
func (s *scanner) maskShortOption(start, end int) {
	name := s.text[start:end]
	if name[0] != '-' {
		if options, known := programs[name]; known && isOneOf(s.at(end), wordEnds+quotes) {
			s.short, s.quote, s.isQuoted = options, separator[0], end < len(s.text) && s.text[end] == separator[0]
		} else if s.short.once && isOneOf(s.at(start-1), wordEnds) && s.previous != "-P" {
			s.short = shortOptions{}
		}
		return
	}
	if len(name) < len("-p") || !isOneOf(s.at(start-1), wordEnds+quotes) {
		return
	}
	// Of a long option, and of several letters together, only the last can take the next word.
	letter, from, ends := name[1], start+len("-p"), s.wordEnds(start)
	isKnown := func(letter byte) bool { return isOneOf(letter, s.short.password+s.short.attached+s.short.login) }
	switch {
	case s.short.login != "" && (name == "--user" || name == "--proxy-user"):
		letter, from = s.short.login[0], end
	case loginOptions[name] && !s.short.runsAsUser:
		s.maskLoginOption(end)
		return
	case letter != '-' && !isKnown(letter) && isOneOf(name[len(name)-1], s.short.login):
		letter, from = name[len(name)-1], end
	case !isKnown(letter):
		return
	}
	if isOneOf(s.at(from), wordEnds) {
		from = s.skip(from, wordEnds)
		if isOneOf(letter, s.short.attached) || s.isOption(from) {
			return
		}
		ends = s.wordEnds(from)
	}
	if isOneOf(letter, s.short.login) {
		s.maskAfterUser(from, ends)
	} else {
		s.maskValue(password, from, ends)
	}
	if s.short.once {
		s.short = shortOptions{}
	}
}

// maskAfterUser handles USER:PASSWORD, and KEY: with no password.
func (s *scanner) maskAfterUser(from int, ends string) {
	start, end := s.value(from, ends)
	switch user := s.untilWithin(start, end, ":%,"); {
	case user == end && end-start < longestUser:
	case user >= end-1:
		s.mask(start, user)
	case !variable.MatchString(s.text[user+1 : end]):
		s.mask(user+1, end)
	}
}
