package diff

import (
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/explain"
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
	// StacksTo is known if the later stacks are those of this dump, and not those of the moment that was asked for.
	StacksTo model.Amount
}

// Overview compares the ledgers and the stacks, and the nodes where they say more.
func (c Comparison) Overview() (*Overview, error) {
	o := &Overview{Comparison: c}
	c.isSummary, c.Before.JoinsHeaps, c.After.JoinsHeaps = true, true, true
	for _, name := range []string{Processes, Ledger, Nodes, Stacks} {
		if name == Nodes && len(o.Sections) > 0 && !o.Sections[0].isCoarse() {
			continue
		}
		changes, err := c.Changes(name)
		if err == nil && name == Stacks {
			changes, err = o.stacksBeforeExit(c, changes)
		}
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

// stacksBeforeExit replaces final stacks that show no growth by those of the dump that gives the footprint. A
// program may free everything on its way out.
func (o *Overview) stacksBeforeExit(c Comparison, final *Changes) (*Changes, error) {
	hasFootprints := o.Processes != nil && o.Processes.IsComparable()
	if c.After.At != explain.AtLast || !hasFootprints || final.Root.Value.Largest > 0 {
		return final, nil
	}
	n := o.Processes.dump(After)
	if !explain.WithStacks.In(&c.After.Dumps[n]) {
		return final, nil
	}
	c.After.At = explain.AtDump(n)
	earlier, err := c.Changes(Stacks)
	if err != nil || earlier.Root.Value.Largest == 0 {
		return final, err
	}
	o.StacksTo = model.Known(int64(n))
	return earlier, nil
}

// isCoarse reports whether a ledger had to leave out processes or merge its rows.
func (c *Changes) isCoarse() bool {
	return slices.ContainsFunc(c.Root.Children, func(role *Node) bool {
		return !role.Value.IsKnown() || role.Find(privateMemory) != nil
	})
}
