package table

import (
	"iter"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
)

// builders lists the tables of a recording.
var builders = []struct {
	name  string
	build func(explain.Query) *Table
}{
	{"summary", summaryTable},
	{"dumps", dumpsTable},
	{"processes", processesTable},
	{"ledger", ledgerTable},
	{"nodes", nodesTable},
	{"owners", ownersTable},
	{"maps", mapsTable},
	{"shared", sharedTable},
	{"devices", devicesTable},
	{"size-classes", sizeClassesTable},
	{"stacks", stacksTable},
	{"lifetimes", lifetimesTable},
	{"contexts", contextsTable},
	{"usage", usageTable},
	{"cgroup", cgroupTable},
	{"timeline", timelineTable},
	{"spikes", spikesTable},
	{"events", eventsTable},
	{"findings", findingsTable},
}

// Names returns the names that Build takes.
func Names() []string {
	var names []string
	for _, builder := range builders {
		names = append(names, builder.name)
	}
	return names
}

// Build returns the table with a name for what a query selects, or nil if there is no such table.
func Build(name string, q explain.Query) *Table {
	for _, builder := range builders {
		if builder.name == name {
			return builder.build(q)
		}
	}
	return nil
}

// fromDumps yields the records that each picked dump gives.
func fromDumps[R any](q explain.Query, content explain.Content, records func(n int, analyzed *ledger.AnalyzedDump) []R,
) iter.Seq2[R, error] {
	return fromBatches(Records(q.Pick(content)), func(n int) ([]R, error) {
		analyzed, err := q.Analyze(n)
		if err != nil {
			return nil, err
		}
		return records(n, analyzed), nil
	})
}
