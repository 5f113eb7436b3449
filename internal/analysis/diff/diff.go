// Package diff matches the processes and paths of two moments, and ranks what changed between them.
// It selects and measures through package explain, as the tables do, so it compares just what a report shows.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

// Comparison compares a moment of one recording with a moment of the same or another.
type Comparison struct {
	Before, After explain.Query
	// Value is the metric that is compared; empty for the table's usual one.
	Value string
	// BySize compares stacks by their resident bytes where those are known, as the summary does.
	BySize bool

	// isSummary nets the ledger's corrections, and has stacks start at the program's own code.
	isSummary bool
}

func (c Comparison) side(side Side) explain.Query { return [2]explain.Query{c.Before, c.After}[side] }

// The tables that can be compared.
const (
	Processes = "processes"
	Ledger    = "ledger"
	Nodes     = "nodes"
	Maps      = "maps"
	Stacks    = "stacks"
)

// Names returns the names that Comparison.Changes takes.
func Names() []string { return []string{Processes, Ledger, Nodes, Maps, Stacks} }

// tables says how each table is compared.
var tables = map[string]struct {
	usualValue string
	content    explain.Content
	// fill enters both sides' amounts into the tree.
	fill func(*Changes) error
}{
	Processes: {"footprint", explain.WithProcesses, (*Changes).fillProcesses},
	Ledger:    {"bytes", explain.WithProcesses, (*Changes).fillLedger},
	Nodes:     {"size", explain.WithNodes, (*Changes).fillNodes},
	Maps:      {"pss", explain.WithMaps, (*Changes).fillMaps},
	Stacks:    {calltree.LiveBytes.Name, explain.WithStacks, (*Changes).fillStacks},
}

// Changes is what changed in one table.
type Changes struct {
	// Name is that of the table.
	Name string
	// Root has a child for each role, and below those the table's keys. It is ranked.
	Root *Node
	// IsCount is false for bytes.
	IsCount bool
	// Dumps are the numbers of those compared; unknown on a side that lacks the table.
	Dumps [2]model.Amount
	// Roles has the role of each child of Root by its name, and Counts the number of its processes.
	Roles  map[string]Role
	Counts map[string][2]int64
	// Warnings say what could not be compared, and why.
	Warnings []string
	// Blamed is nil unless these are the stacks of an Overview, which lead from the program's own code to its callers.
	// It has the details of each call.
	Blamed map[*Node]Detail
	// HasResident tells, for stacks, the heaps whose resident bytes can be compared.
	HasResident map[string]bool

	asked  Comparison
	roleOf [2]map[model.ProcessID]Role
}

// Changes compares one table. A side that lacks it gives no rows, and a warning.
func (c Comparison) Changes(name string) (*Changes, error) {
	table, found := tables[name]
	if !found {
		return nil, fmt.Errorf("the table %s cannot be compared; use %s", name, strings.Join(Names(), ", "))
	}
	c.Value = cmp.Or(c.Value, table.usualValue)
	changes := &Changes{
		Name: name, Root: &Node{Name: "total"}, Roles: map[string]Role{}, Counts: map[string][2]int64{}, asked: c,
	}
	if name == Stacks {
		changes.Dumps = c.pickStackDumps()
	} else {
		changes.Dumps = c.pickDumps(table.content)
	}
	changes.warnOfDumps()
	if !changes.IsComparable() {
		return changes, nil
	}
	changes.matchRoles()
	err := table.fill(changes)
	Rank(changes.Root)
	return changes, err
}

func (c *Changes) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

// warnOfDumps names a side that lacks the table, or whose peak is not its largest dump.
func (c *Changes) warnOfDumps() {
	for _, side := range Sides {
		if q := c.asked.side(side); !c.Dumps[side].IsKnown() {
			c.warn("the file %s has no %s to compare", side, c.Name)
		} else if c.IsComparable() && q.At == explain.AtPeak && c.Name != Stacks {
			if why := q.WhyNotLargest(c.dump(side)); why != "" {
				c.warn("in the file %s, %s", side, why)
			}
		}
	}
}

// dump returns the number of one side's dump.
func (c *Changes) dump(side Side) int { return int(c.Dumps[side].OrZero()) }

// IsComparable reports whether both sides hold the table.
func (c *Changes) IsComparable() bool { return c.Dumps[Before].IsKnown() && c.Dumps[After].IsKnown() }

// Rows returns a node for each key that changed, and for every role of "processes".
// The largest change beneath a node decides its place.
func (c *Changes) Rows() (rows []*Node) {
	for _, role := range c.Root.Children {
		for node := range role.All() {
			isRow := len(node.Children) == 0 && node.Value.Change() != 0
			if c.Name == Nodes {
				isRow = node.Value.Largest > 0
			}
			if c.Name == Processes || isRow && node != role {
				rows = append(rows, node)
			}
		}
	}
	slices.SortStableFunc(rows, order)
	return rows
}
