package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// sideRow is a row of one side's own table.
type sideRow struct {
	side    diff.Side
	role    *diff.Node
	value   model.Amount
	cells   []any
	columns map[string]int
}

func (r sideRow) cell(column string) any { return r.cells[r.columns[column]] }

func (r sideRow) text(column string) string {
	text, _ := r.cell(column).(string)
	return text
}

// eachRow visits the rows of both sides, so a diff compares just what report shows.
func (c *Changes) eachRow(d Diff, visit func(sideRow)) error {
	for _, side := range diff.Sides {
		t := d.side(side).Table(c.name)
		row := sideRow{side: side, columns: map[string]int{}}
		var figures []string
		for i, column := range t.Columns {
			row.columns[column.Name] = i
			if column.Kind == Bytes || column.Kind == Count {
				figures = append(figures, column.Name)
			}
		}
		if !slices.Contains(figures, c.value) {
			return fmt.Errorf("the table %s has no figure %q; give --value one of %s", c.name, c.value, strings.Join(figures, ", "))
		}
		c.Kind = t.Columns[row.columns[c.value]].Kind
		for cells, err := range t.Rows {
			if err != nil {
				return err
			}
			row.cells, row.value = cells, model.Amount{}
			proc, _ := row.cell("proc").(int64)
			if value, known := row.cell(c.value).(int64); known {
				row.value = model.Known(value)
			}
			row.role = c.roleNode(side, model.ProcessID(proc))
			visit(row)
		}
	}
	return nil
}

func (c *Changes) fillProcesses(d Diff) error {
	return c.eachRow(d, func(r sideRow) {
		counts := c.Counts[r.role.Name]
		counts[r.side]++
		c.Counts[r.role.Name] = counts
		r.role.Add(r.side, r.value.OrZero())
		if !r.value.IsKnown() {
			r.role.Unknown[r.side] = true
			c.warn("%s has no %s %s: %s", r.role.Name, c.value, sideNames[r.side], cmp.Or(r.text("missing"), "that dump does not hold it"))
		}
	})
}

// unreadRoles returns those with a process whose figures are absent on one side, which
// would otherwise show as having lost or gained all its memory.
func (c *Changes) unreadRoles(d Diff, isRead func(Process) bool) (map[*diff.Node]bool, error) {
	unread := map[*diff.Node]bool{}
	for _, side := range diff.Sides {
		q := d.side(side)
		p, err := q.open(int(c.Dumps[side].OrZero()))
		if err != nil {
			return nil, err
		}
		for _, process := range q.processRows(p) {
			role := c.roleNode(side, process.Proc)
			counts := c.Counts[role.Name]
			counts[side]++
			c.Counts[role.Name] = counts
			if gaps := process.Gaps(); !isRead(process.Process) && !process.Gone {
				unread[role], role.Unknown[side] = true, true
				c.warn("%s is left out, because it has no %s %s: %s", role.Name, c.name, sideNames[side], cmp.Or(strings.Join(gaps, "; "), "the file lacks them"))
			} else if len(gaps) > 0 && c.name != "maps" {
				c.warn("%s may lack rows %s: %s", role.Name, sideNames[side], gaps[0])
			}
		}
	}
	return unread, nil
}

// The rows that stand for those which two dumps do not divide alike.
const (
	privateMemory     = "(private memory)"
	mallocOrAnonymous = "(malloc and anonymous)"
)

func (c *Changes) fillLedger(d Diff) error {
	unread, err := c.unreadRoles(d, func(p Process) bool { return p.Share.Known })
	if err != nil {
		return err
	}
	type entry struct {
		side  diff.Side
		role  *diff.Node
		path  []string
		value int64
	}
	var entries []entry
	matched := pathMatcher()
	walked := map[*diff.Node][2]bool{}
	err = c.eachRow(d, func(r sideRow) {
		if path := r.text("path"); !unread[r.role] {
			entries = append(entries, entry{r.side, r.role, matched(path), r.value.OrZero()})
			sides := walked[r.role]
			sides[r.side] = sides[r.side] || model.Under(path, liveMalloc)
			walked[r.role] = sides
		}
	})
	details := c.details(d)
	if details[diff.Before] != details[diff.After] {
		c.warn("a %s and a %s dump name private memory differently, so it is compared as a whole; pick two of one detail from --table dumps",
			details[diff.Before], details[diff.After])
	}
	for _, e := range entries {
		counts, root := c.Counts[e.role.Name], e.path[0]
		switch {
		case counts[diff.Before] == 0 || counts[diff.After] == 0 || root == model.CategoryPageTables:
		case details[diff.Before] != details[diff.After] && root == model.CategoryShared:
			e.path = e.path[:min(len(e.path), 2)]
		case details[diff.Before] != details[diff.After]:
			e.path = []string{privateMemory}
		case walked[e.role][diff.Before] != walked[e.role][diff.After] && (root == model.CategoryMalloc || root == model.CategoryAnonymous):
			e.path = []string{mallocOrAnonymous}
		}
		e.role.At(e.path...).Add(e.side, e.value)
	}
	closeParents(c.Root, func(*diff.Node) string { return ledger.Unattributed })
	return err
}

// pathMatcher returns diff.Path with a memory, since like processes repeat their paths.
func pathMatcher() func(string) []string {
	known := map[string][]string{}
	return func(path string) []string {
		if known[path] == nil {
			known[path] = diff.Path(path)
		}
		return known[path]
	}
}

// closeParents gives a part of its own to what a node holds as a leaf on one side,
// if it has parts on the other.
func closeParents(root *diff.Node, name func(*diff.Node) string) {
	for _, node := range slices.Collect(root.All()) {
		rest := node.Values
		for _, child := range node.Children {
			rest = [2]int64{rest[0] - child.Values[0], rest[1] - child.Values[1]}
		}
		if name := name(node); name != "" && len(node.Children) > 0 && rest != [2]int64{} {
			part := node.Child(name)
			part.Values, part.Unit, part.Aside = [2]int64{part.Values[0] + rest[0], part.Values[1] + rest[1]}, node.Unit, node.Aside
		}
	}
}

// fakeChild is about:memory's name for the part that closeParents adds.
const fakeChild = "(fake child)"

func (c *Changes) fillNodes(d Diff) error {
	if _, err := c.unreadRoles(d, func(Process) bool { return true }); err != nil {
		return err
	}
	if details := c.details(d); details[diff.Before] != details[diff.After] {
		c.warn("a %s and a %s dump are compared; the deeper nodes of the one show as new or gone", details[diff.Before], details[diff.After])
	}
	// Only Firefox's nodes have a kind, and there a parent is the sum of its parts.
	isFirefox := map[*diff.Node]bool{}
	matched := pathMatcher()
	unitOf := map[*diff.Node]string{}
	err := c.eachRow(d, func(r sideRow) {
		path, unit := r.text("path"), r.text("unit")
		var node *diff.Node
		if r.cell("kind") != nil || r.cell("size") != nil && r.cell("effective_size") == nil || model.Under(path, "explicit") {
			node = r.role.At(strings.Split(diff.FirefoxPath(path, r.cell("leaf") == true), "/")...)
			isFirefox[node], node.Aside = true, r.cell("effective_size") == nil
		} else {
			node = r.role.At(matched(path)...)
			// A global node repeats what its owners report.
			node.Aside = r.cell("pid") == int64(0) && model.Under(path, model.GlobalRoot)
			r.role.Aside = node.Aside
		}
		if earlier, seen := unitOf[node]; seen && earlier != unit {
			node.Unknown[diff.Before] = true
			c.warn("%s is in %s before and in %s after, so it is left out", path, earlier, unit)
		}
		unitOf[node] = unit
		if unit != model.UnitBytes {
			node.Unit = unit
		}
		node.Values[r.side] += r.value.OrZero()
		if effective, _ := r.cell("effective_size").(int64); node.Parent == r.role {
			r.role.Add(r.side, effective)
		}
	})
	closeParents(c.Root, func(n *diff.Node) string {
		if isFirefox[n] {
			return fakeChild
		}
		return ""
	})
	return err
}

func (c *Changes) fillMaps(d Diff) error {
	unread, err := c.unreadRoles(d, func(p Process) bool { return len(p.Maps) > 0 || p.Borrows != 0 })
	if err != nil {
		return err
	}
	return c.eachRow(d, func(r sideRow) {
		if !unread[r.role] {
			r.role.At(strings.Join(diff.Path(r.text("category")), "/"), diff.MappingName(r.text("path"))).Add(r.side, r.value.OrZero())
		}
	})
}
