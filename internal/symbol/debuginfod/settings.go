package debuginfod

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	defaultTimeout = 90 * time.Second
	// maxFileBytes keeps an endless reply from filling the disk where the user has set no limit.
	maxFileBytes = 16 << 30
)

// settings are the DEBUGINFOD_ variables, as debuginfod-client-config(7) defines them.
type settings struct {
	servers []*server
	header  http.Header
	// timeout is for each 100 KiB, and maxTime for a whole file. Neither applies if it is 0.
	timeout, maxTime time.Duration
	maxBytes         int64
}

// readSettings also returns what is wrong with them. It quotes no value, since those may hold credentials.
func readSettings() (s settings, problems []string) {
	s.servers, problems = parseServers(os.Getenv("DEBUGINFOD_URLS"))
	if len(s.servers) == 0 {
		return s, problems
	}
	number := func(name string, fallback int64) int64 {
		text := strings.TrimSpace(os.Getenv(name))
		value, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			return max(value, 0)
		} else if text != "" {
			problems = append(problems, name+" is ignored; give it a whole number, without a unit")
		}
		return fallback
	}
	seconds := func(name string, fallback time.Duration) time.Duration {
		const longest = 1 << 31
		return time.Duration(min(number(name, int64(fallback.Seconds())), longest)) * time.Second
	}
	s.timeout, s.maxTime = seconds("DEBUGINFOD_TIMEOUT", defaultTimeout), seconds("DEBUGINFOD_MAXTIME", 0)
	s.maxBytes = number("DEBUGINFOD_MAXSIZE", 0)

	var err error
	s.header, err = readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE"))
	if err != nil {
		problems = append(problems, "DEBUGINFOD_HEADERS_FILE is ignored: "+err.Error())
	}
	s.header.Set("User-Agent", cmp.Or(s.header.Get("User-Agent"), "memcensus"))
	if s.maxBytes > 0 {
		s.header.Set("X-Debuginfod-Maxsize", strconv.FormatInt(s.maxBytes, 10))
	}
	s.maxBytes = cmp.Or(s.maxBytes, maxFileBytes)
	return s, problems
}

func parseServers(list string) (servers []*server, problems []string) {
	needsSignatures := false
	for i, word := range strings.Fields(list) {
		if policy, isPolicy := strings.CutPrefix(word, "ima:"); isPolicy {
			needsSignatures = policy == "enforcing"
			continue
		}
		if !strings.Contains(word, "://") {
			word = "http://" + word
		}
		address, err := url.Parse(word)
		// An @ after the host is the end of a password whose / or # was not escaped.
		isWeb := err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Host != "" &&
			!strings.Contains(address.Path+address.RawQuery+address.Fragment, "@")
		switch {
		case !isWeb && (err != nil || address.Scheme != "file"):
			problems = append(problems, fmt.Sprintf("entry %d of DEBUGINFOD_URLS is no http, https or file URL", i+1))
		case needsSignatures:
			problems = append(problems, address.Host+" is not asked, since memcensus cannot check signatures; "+
				"list it in DEBUGINFOD_URLS without ima:enforcing")
		default:
			servers = append(servers, newServer(address))
		}
	}
	return servers, problems
}

// readHeaders reads a file with a header on each line, and passes over other lines.
func readHeaders(path string) (http.Header, error) {
	header := http.Header{}
	if path == "" {
		return header, nil
	}
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		name, value, found := strings.Cut(strings.TrimSpace(line), ":")
		if found && name != "" && !strings.ContainsAny(name, " \t") {
			header.Add(name, strings.TrimSpace(value))
		}
	}
	return header, err
}
