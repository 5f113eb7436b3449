package diff

import (
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// rule removes from a name one thing that differs from run to run.
type rule struct {
	// hint is part of every match; looking for it is far quicker than the pattern.
	hint    string
	pattern *regexp.Regexp
	becomes string
}

func newRule(hint, pattern, becomes string) rule {
	return rule{hint, regexp.MustCompile(pattern), becomes}
}

func (r rule) apply(name string) string {
	if !strings.Contains(name, r.hint) {
		return name
	}
	return r.pattern.ReplaceAllString(name, r.becomes)
}

func applyAll(rules []rule, name string) string {
	for _, r := range rules {
		name = r.apply(name)
	}
	return name
}

var pidRule = newRule("pid", `(pid(?: |=|: ))\d+`, "${1}NNN")

// elementRules apply to each element of a path. A short number is kept
// unless it is known for an id: "shard_3" and "bucket_0032" mean the same in every run.
var elementRules = []rule{
	newRule("0x", `0x[[:xdigit:]]+`, "0xNNN"),
	newRule("__", `^__[[:xdigit:]]+$`, "__NNN"),
	newRule("", `^[[:xdigit:]]{12,}$`, "NNN"),
	newRule("-", `[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`, "NNN"),
	newRule("_", `^(resource|provider|element|page|tile|tile_manager|directMap|`+
		`process|segment|mailbox|thread|worker)_-?[[:xdigit:]:]*\d[[:xdigit:]:]*$`, "${1}_NNN"),
}

// longNumber is a pid, a key or a random suffix in the name of a file or segment.
var longNumber = regexp.MustCompile(`\d{4,}`)

// rawPath is a path as a process reported it.
type rawPath struct {
	dialect model.Dialect
	path    string
}

// pathCache holds the results of Path, since like processes repeat their paths.
type pathCache map[rawPath][]string

func (c pathCache) of(dialect model.Dialect, path string) []string {
	key := rawPath{dialect, path}
	if c[key] == nil {
		c[key] = Path(dialect, path)
	}
	return c[key]
}

// Path returns the elements of a path without the pids, addresses and ids that differ between runs.
func Path(dialect model.Dialect, path string) []string {
	if dialect == model.DialectKinds {
		path = rowTopRule.apply(stableKindsPath(path, false))
	} else {
		path = pidRule.apply(path)
	}
	elements := strings.Split(path, "/")
	for i, element := range elements {
		switch {
		case !strings.ContainsAny(element, "0123456789"):
		case i == 1 && elements[0] == model.CategoryShared:
			elements[i] = longNumber.ReplaceAllString(element, "NNN")
		default:
			elements[i] = applyAll(elementRules, element)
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

// SumLedgers adds up the ledgers of a dump's processes, by their paths as Path gives them.
func SumLedgers(dump *model.Dump) map[string]ledger.Row {
	sums, analyzed, stable := map[string]ledger.Row{}, ledger.Analyze(dump), map[rawPath]string{}
	for i := range dump.Processes {
		for _, row := range analyzed.Rows(i) {
			raw := rawPath{dump.Processes[i].Dialect, row.Path}
			if stable[raw] == "" {
				stable[raw] = strings.ToValidUTF8(strings.Join(Path(raw.dialect, raw.path), "/"), "\uFFFD")
			}
			path := stable[raw]
			sum := sums[path]
			sums[path] = ledger.Row{Path: path, Bytes: sum.Bytes + row.Bytes, Swapped: sum.Swapped + row.Swapped}
		}
	}
	return sums
}
