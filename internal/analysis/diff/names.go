package diff

import (
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// rule takes out of a name one thing that differs from run to run.
type rule struct {
	// hint is part of every match; looking for it is far quicker than the pattern.
	hint    string
	pattern *regexp.Regexp
	becomes string
}

func newRule(hint, pattern, becomes string) rule {
	return rule{hint, regexp.MustCompile(pattern), becomes}
}

func apply(rules []rule, name string) string {
	for _, r := range rules {
		if strings.Contains(name, r.hint) {
			name = r.pattern.ReplaceAllString(name, r.becomes)
		}
	}
	return name
}

var pidRule = newRule("pid", `(pid(?: |=|: ))\d+`, "${1}NNN")

// firefoxRules give the names that about:memory shows in a diff. A pattern that
// starts with ^(.*? replaces its first match only, as that page does.
var firefoxRules = []rule{
	pidRule,
	newRule("(tid=", `^(.*?\(tid=)\d+\)`, "${1}NNN)"),
	newRule("(tid=", `^(.*?#)\d+ \(tid=NNN\)`, "${1}N (tid=NNN)"),
	newRule("zone(0x", `^(.*?zone\(0x)[[:xdigit:]]+\)/`, "${1}NNN)/"),
	newRule("/worker(", `^(.*?/worker\(.+, 0x)[[:xdigit:]]+\)/`, "${1}NNN)/"),
	newRule("/top(", `^((?:explicit|event-counts)/window-objects/top\(.*, id=)\d+\)`, "${1}NNN)"),
	newRule("moz-null", `moz-nullprincipal:\{.{8}-.{4}-.{4}-.{4}-.{12}\}`, "moz-nullprincipal:{NNNNNNNN-NNNN-NNNN-NNNN-NNNNNNNNNNNN}"),
	newRule("(segments=", `\(segments=\d+\)`, "(segments=NNNN)"),
	newRule("omni.ja!", `jar:file:\\\\\\.+\\omni\.ja!`, `jar:file:\\\...\omni.ja!`),
	newRule("<anonymized-", `<anonymized-\d+>`, "<anonymized-NNN>"),
	newRule("(scripts=", `^(.*?source\(scripts=)\d+, `, "${1}NNN, "),
}

// elementRules apply to each element of any other path. A short number is kept
// unless it is known for an id: "shard_3" and "bucket_0032" mean the same in every run.
var elementRules = []rule{
	newRule("0x", `0x[[:xdigit:]]+`, "0xNNN"),
	newRule("top(", `^(top\(.*, id=)\d+\)$`, "${1}NNN)"),
	newRule("__", `^__[[:xdigit:]]+$`, "__NNN"),
	newRule("", `^[[:xdigit:]]{12,}$`, "NNN"),
	newRule("-", `[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`, "NNN"),
	newRule("_", `^(resource|provider|element|page|tile|tile_manager|directMap|process|segment|mailbox|thread|worker)_-?[[:xdigit:]:]*\d[[:xdigit:]:]*$`, "${1}_NNN"),
}

// longNumber is a pid, a key or a random suffix in the name of a file or segment.
var longNumber = regexp.MustCompile(`\d{4,}`)

// FirefoxPath returns the path of a node of Firefox's without what differs between runs.
func FirefoxPath(path string, leaf bool) string {
	if leaf {
		return apply(firefoxRules, path)
	}
	return strings.TrimSuffix(apply(firefoxRules, path+"/"), "/")
}

// cachedPaths returns Path with a cache, since like processes repeat their paths.
func cachedPaths() func(string) []string {
	known := map[string][]string{}
	return func(path string) []string {
		if known[path] == nil {
			known[path] = Path(path)
		}
		return known[path]
	}
}

// Path returns the elements of a node's or a ledger's path, without pids, addresses and ids.
func Path(path string) []string {
	elements := strings.Split(FirefoxPath(path, false), "/")
	for i, element := range elements {
		switch {
		case !strings.ContainsAny(element, "0123456789"):
		case i == 1 && elements[0] == model.CategoryShared:
			elements[i] = longNumber.ReplaceAllString(element, "NNN")
		default:
			elements[i] = apply(elementRules, element)
		}
	}
	return elements
}

// mappingName returns a mapping's path without the numbers in temporary names.
func mappingName(path string) string {
	for _, temporary := range []string{"[", "/dev/shm/", "/memfd:", "/SYSV", "/tmp/", "/proc/"} {
		if strings.HasPrefix(path, temporary) {
			return longNumber.ReplaceAllString(path, "NNN")
		}
	}
	return path
}
