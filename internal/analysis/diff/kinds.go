package diff

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

// This file has the rules that hold only for processes that declare model.DialectKinds. They
// are those of Firefox's about:memory, which defines that dialect.

// kindsRules give the names that about:memory shows in a diff. A pattern that
// starts with ^(.*? replaces its first match only, as that page does.
var kindsRules = []rule{
	pidRule,
	newRule("(tid=", `^(.*?\(tid=)\d+\)`, "${1}NNN)"),
	newRule("(tid=", `^(.*?#)\d+ \(tid=NNN\)`, "${1}N (tid=NNN)"),
	newRule("zone(0x", `^(.*?zone\(0x)[[:xdigit:]]+\)/`, "${1}NNN)/"),
	newRule("/worker(", `^(.*?/worker\(.+, 0x)[[:xdigit:]]+\)/`, "${1}NNN)/"),
	newRule("/top(", `^((?:explicit|event-counts)/window-objects/top\(.*, id=)\d+\)`, "${1}NNN)"),
	newRule("moz-null", `moz-nullprincipal:\{.{8}-.{4}-.{4}-.{4}-.{12}\}`,
		"moz-nullprincipal:{NNNNNNNN-NNNN-NNNN-NNNN-NNNNNNNNNNNN}"),
	newRule("(segments=", `\(segments=\d+\)`, "(segments=NNNN)"),
	newRule("omni.ja!", `jar:file:\\\\\\.+\\omni\.ja!`, `jar:file:\\\...\omni.ja!`),
	newRule("<anonymized-", `<anonymized-\d+>`, "<anonymized-NNN>"),
	newRule("(scripts=", `^(.*?source\(scripts=)\d+, `, "${1}NNN, "),
}

// rowTopRule removes the id of a window from a row of the ledger, which has its pool before the node's path.
var rowTopRule = newRule("/top(", `(/top\([^/]*, id=)\d+\)(/|$)`, "${1}NNN)${2}")

// stableKindsPath returns the path of a node without what differs between runs.
func stableKindsPath(path string, isLeaf bool) string {
	if isLeaf {
		return applyAll(kindsRules, path)
	}
	return strings.TrimSuffix(applyAll(kindsRules, path+"/"), "/")
}

// fakeChild is about:memory's name for the child that closeParent adds.
const fakeChild = "(fake child)"

// anySite is the role of the processes for web content, where sites do not get one each.
var anySite = Role{Name: "web (pid NNN)"}

// isIsolatedSite reports whether a role is that of a process for one site.
func isIsolatedSite(role Role) bool { return strings.HasPrefix(role.Name, "webIsolated") }

// DialectOf returns the dialect whose rules hold for a recording as a whole: model.DialectKinds if
// a process declares that at the peak, and otherwise the default.
func DialectOf(q explain.Query) model.Dialect {
	declares := func(dump *model.Dump) bool {
		return slices.ContainsFunc(dump.Processes, func(p model.ProcessSample) bool {
			return p.Dialect == model.DialectKinds
		})
	}
	q.At = explain.AtPeak
	if dump, err := q.OneDump(declares); err == nil && declares(dump) {
		return model.DialectKinds
	}
	return model.DialectRanges
}
