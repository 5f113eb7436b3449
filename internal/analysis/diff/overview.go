package diff

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Overview is what a diff says when no table is asked for.
type Overview struct {
	Comparison
	// Processes gives the headline, if both sides have a footprint.
	Processes *Changes
	// Sections are the tables that both sides hold, the broadest first.
	Sections []*Changes
	Warnings []string
}

// Overview compares the ledgers and the stacks, and the nodes where they say more.
func (c Comparison) Overview() (*Overview, error) {
	o := &Overview{Comparison: c}
	c.isSummary = true
	for _, name := range []string{Processes, Ledger, Nodes, Stacks} {
		if name == Nodes && len(o.Sections) > 0 && !o.Sections[0].isCoarse() {
			continue
		}
		changes, err := c.Changes(name)
		switch {
		case err != nil:
			return nil, err
		case changes.Dumps == [2]model.Amount{}:
			continue
		case name == Processes:
			o.Processes = changes
			continue
		case changes.IsComparable():
			o.Sections = append(o.Sections, changes)
		}
		for _, warning := range changes.Warnings {
			if !slices.Contains(o.Warnings, warning) {
				o.Warnings = append(o.Warnings, warning)
			}
		}
	}
	return o, nil
}

// isCoarse reports whether a ledger had to leave out processes or merge its rows.
func (c *Changes) isCoarse() bool {
	return slices.ContainsFunc(c.Root.Children, func(role *Node) bool {
		return !role.Value.IsKnown() || role.Find(privateMemory) != nil
	})
}
