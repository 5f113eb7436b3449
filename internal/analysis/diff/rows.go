package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// metricOf returns the metric that was asked for, and notes whether it is a count.
func metricOf[T any](c *Changes, metrics explain.Metrics[T]) (explain.Metric[T], error) {
	if i := metrics.Index(c.asked.Value); i >= 0 {
		c.IsCount = metrics[i].IsCount
		return metrics[i], nil
	}
	var names []string
	for _, metric := range metrics {
		names = append(names, metric.Name)
	}
	return explain.Metric[T]{}, fmt.Errorf("the table %s has no metric %q; give --value one of %s",
		c.Name, c.asked.Value, strings.Join(names, ", "))
}

// eachDump visits the dump of each side. Only one is in memory at a time.
func (c *Changes) eachDump(visit func(Side, explain.Query, *ledger.AnalyzedDump)) error {
	for _, side := range Sides {
		q := c.asked.side(side)
		analyzed, err := q.Analyze(c.dump(side))
		if err != nil {
			return err
		}
		visit(side, q, analyzed)
	}
	return nil
}

// eachProcess visits the selected processes of both sides, each with the node of its role.
func (c *Changes) eachProcess(visit func(Side, explain.Process, *Node)) error {
	return c.eachDump(func(side Side, q explain.Query, analyzed *ledger.AnalyzedDump) {
		for _, process := range q.SelectedProcesses(analyzed) {
			visit(side, process, c.count(side, process))
		}
	})
}

// count adds a process to the number of its role, and returns the role's node.
func (c *Changes) count(side Side, process explain.Process) *Node {
	role := c.roleNode(side, process.Proc)
	counts := c.Counts[role.Name]
	counts[side]++
	c.Counts[role.Name] = counts
	return role
}

// noteGaps warns of what a process lacks. One that was not read makes its role unknown,
// since it would otherwise show as having lost or gained all its memory.
func (c *Changes) noteGaps(side Side, process explain.Process, role *Node, isRead bool) {
	if gaps := process.Gaps(); !isRead && !process.Gone {
		role.Value.Unknown[side] = true
		c.warn("%s is left out, because it has no %s %s: %s",
			role.Name, c.Name, side, cmp.Or(strings.Join(gaps, "; "), "the file lacks them"))
	} else if len(gaps) > 0 && c.Name != Maps {
		c.warn("%s may lack rows %s: %s", role.Name, side, gaps[0])
	}
}

func (c *Changes) fillProcesses() error {
	metric, err := metricOf(c, explain.ProcessMetrics)
	if err != nil {
		return err
	}
	return c.eachProcess(func(side Side, process explain.Process, role *Node) {
		amount, known := metric.Of(process).Get()
		add(role, side, amount)
		if !known {
			role.Value.Unknown[side] = true
			c.warn("%s has no %s %s: %s",
				role.Name, metric.Name, side, cmp.Or(strings.Join(process.Gaps(), "; "), "that dump does not hold it"))
		}
	})
}

func (c *Changes) fillMaps() error {
	metric, err := metricOf(c, explain.MappingMetrics)
	if err != nil {
		return err
	}
	paths := pathCache{}
	err = c.eachProcess(func(side Side, process explain.Process, role *Node) {
		c.noteGaps(side, process, role, len(process.Maps) > 0 || process.Borrows != 0)
		for i := range process.Maps {
			mapping := &process.Maps[i]
			category := strings.Join(paths.of(model.DialectRanges, mapping.Category), "/")
			add(role.At(category, mappingName(mapping.Path)), side, metric.Of(mapping).OrZero())
		}
	})
	for _, role := range c.Root.Children {
		if !role.Value.IsKnown() {
			role.Prune()
			for _, side := range Sides {
				add(role, side, -role.Value.Amounts[side])
			}
		}
	}
	return err
}

// The rows that stand for those which two dumps do not divide alike.
const (
	privateMemory     = "(private memory)"
	mallocOrAnonymous = "(malloc and anonymous)"
)

func (c *Changes) fillLedger() error {
	metric, err := metricOf(c, explain.LedgerMetrics)
	if err != nil {
		return err
	}
	type entry struct {
		side   Side
		role   *Node
		path   []string
		amount int64
	}
	var entries []entry
	paths := pathCache{}
	// walked has the roles whose malloc heap is divided into live and free.
	walked := [2]map[*Node]bool{{}, {}}
	// profiled has those whose mappings were followed, and so may have owners.
	profiled := [2]map[*Node]bool{{}, {}}
	err = c.eachProcess(func(side Side, process explain.Process, role *Node) {
		c.noteGaps(side, process, role, process.Share.Known)
		profiled[side][role] = profiled[side][role] || process.Node(model.TracingHome) != nil
		rows := process.Rows()
		if slices.ContainsFunc(rows, func(row ledger.Row) bool { return model.Under(row.Path, model.MallocLive) }) {
			walked[side][role] = true
		}
		if c.asked.isSummary {
			rows = process.NettedRows()
		}
		for _, row := range rows {
			entries = append(entries, entry{side, role, paths.of(process.Dialect, row.Path), metric.Of(row).OrZero()})
		}
	})
	detailDiffers := c.detail(Before) != c.detail(After)
	if detailDiffers {
		c.warn("a %s and a %s dump name private memory differently, so it is compared as a whole; "+
			"pick two of one detail from --table dumps", c.detail(Before), c.detail(After))
	}
	for _, e := range entries {
		counts, wasProfiled := c.Counts[e.role.Name], profiled[Before][e.role]
		// A lighter dump only repeats the owners of an earlier one.
		ownersDiffer := wasProfiled != profiled[After][e.role] || wasProfiled && c.detail(Before) < model.Detailed
		if ownersDiffer && counts[Before] > 0 && counts[After] > 0 {
			e.path = withoutOwner(e.path)
		}
		root := e.path[0]
		switch {
		case !e.role.Value.IsKnown():
			continue
		case counts[Before] == 0 || counts[After] == 0 || root == model.CategoryPageTables:
		case detailDiffers && root == model.CategoryShared:
			e.path = e.path[:min(len(e.path), 2)]
		case detailDiffers:
			e.path = []string{privateMemory}
		case walked[Before][e.role] != walked[After][e.role] &&
			(root == model.CategoryMalloc || root == model.CategoryAnonymous):
			e.path = []string{mallocOrAnonymous}
		}
		add(e.role.At(e.path...), e.side, e.amount)
	}
	for _, node := range slices.Collect(c.Root.All()) {
		closeParent(node, ledger.Unattributed)
	}
	return err
}

// withoutOwner returns the row that some memory has where nobody knows who mapped it.
func withoutOwner(path []string) []string {
	const ownerElements = 2
	switch {
	case path[0] == model.MmapHeap:
		return []string{model.CategoryAnonymous, ledger.Unattributed}
	case path[0] == model.CategoryShared && len(path) == 2+ownerElements && path[1] == string(model.AnonymousShared):
		return path[:2]
	}
	return path
}

// closeParent adds a child for what a node holds beyond its children. That happens
// where it is a leaf on one side only.
func closeParent(node *Node, name string) {
	rest := node.Value.Amounts
	for _, child := range node.Children {
		rest = [2]int64{rest[Before] - child.Value.Amounts[Before], rest[After] - child.Value.Amounts[After]}
	}
	if len(node.Children) > 0 && rest != [2]int64{} {
		part := &node.Child(name).Value
		part.Amounts = [2]int64{part.Amounts[Before] + rest[Before], part.Amounts[After] + rest[After]}
		part.Unit, part.Aside = node.Value.Unit, node.Value.Aside
	}
}
