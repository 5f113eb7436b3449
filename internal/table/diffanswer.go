package table

import (
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// DiffAnswer is what a diff says when no table is asked for.
type DiffAnswer struct {
	Diff
	// Processes gives the headline, if both sides have a footprint.
	Processes *Changes
	// Sections are the tables that both sides hold, the broadest first.
	Sections []*Changes
	Warnings []string
}

// Answer compares the ledgers and the stacks, and the nodes where they say more.
func (d Diff) Answer() (*DiffAnswer, error) {
	a := &DiffAnswer{Diff: d}
	for _, name := range []string{"processes", "ledger", "nodes", "stacks"} {
		if name == "nodes" && len(a.Sections) > 0 && !a.Sections[0].isCoarse() {
			continue
		}
		changes, err := d.Changes(name)
		switch {
		case err != nil:
			return nil, err
		case changes.Dumps == [2]model.Amount{}:
			continue
		case name == "processes":
			a.Processes = changes
			continue
		case changes.IsComparable():
			a.Sections = append(a.Sections, changes)
		}
		for _, warning := range changes.Warnings {
			if !slices.Contains(a.Warnings, warning) {
				a.Warnings = append(a.Warnings, warning)
			}
		}
	}
	return a, nil
}

// isCoarse reports whether a ledger had to leave out processes or merge its rows.
func (c *Changes) isCoarse() bool {
	return slices.ContainsFunc(c.Root.Children, func(role *diff.Node) bool {
		return !role.IsKnown() || slices.ContainsFunc(role.Children, func(row *diff.Node) bool { return row.Name == privateMemory })
	})
}
