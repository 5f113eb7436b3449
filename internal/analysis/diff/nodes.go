package diff

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// nodeFiller enters the nodes of both sides into a tree of changes.
type nodeFiller struct {
	*Changes
	metric explain.Metric[*ownership.Node]
	paths  pathCache
	// sums has the nodes of plain trees, in which a parent is the sum of its children.
	sums   map[*Node]bool
	unitOf map[*Node]string
	// unitWarnings name the nodes whose unit has changed.
	unitWarnings []string
}

func (c *Changes) fillNodes() error {
	metric, err := metricOf(c, explain.NodeMetrics)
	if err != nil {
		return err
	}
	f := &nodeFiller{Changes: c, metric: metric, paths: pathCache{}, sums: map[*Node]bool{}, unitOf: map[*Node]string{}}
	err = c.eachDump(f.addDump)
	if c.detail(Before) != c.detail(After) {
		c.warn("a %s and a %s dump are compared; the deeper nodes of the one show as new or gone",
			c.detail(Before), c.detail(After))
	}
	for _, warning := range f.unitWarnings {
		c.warn("%s", warning)
	}
	for node := range c.Root.All() {
		if f.sums[node] {
			closeParent(node, fakeChild)
		}
	}
	return err
}

func (f *nodeFiller) addDump(side Side, q explain.Query, analyzed *ledger.AnalyzedDump) {
	dialects := map[model.ProcessID]model.Dialect{}
	for _, process := range q.SelectedProcesses(analyzed) {
		f.noteGaps(side, process, f.count(side, process), true)
		dialects[process.Proc] = process.Dialect
	}
	for i := range analyzed.Graph.Nodes {
		if own := &analyzed.Graph.Nodes[i]; q.Selects(q.ProcOf(own)) {
			f.addNode(side, own, dialects[own.Proc])
		}
	}
}

func (f *nodeFiller) addNode(side Side, own *ownership.Node, dialect model.Dialect) {
	role, effective := f.roleNode(side, own.Proc), explain.EffectiveSize(own)
	var node *Node
	if dialect == model.DialectKinds {
		node = role.At(strings.Split(stableKindsPath(own.Path, own.Leaf), "/")...)
	} else {
		node = role.At(f.paths.of(dialect, own.Path)...)
	}
	if dialect == model.DialectKinds || own.View {
		f.sums[node], node.Value.Aside = true, !effective.IsKnown()
	} else {
		// A global node repeats what its owners report.
		node.Value.Aside = own.Proc == 0 && model.Under(own.Path, model.GlobalRoot)
		role.Value.Aside = node.Value.Aside
	}
	unit := cmp.Or(own.Unit, model.UnitBytes)
	if earlier, seen := f.unitOf[node]; seen && earlier != unit {
		node.Value.Unknown[Before] = true
		f.unitWarnings = append(f.unitWarnings,
			fmt.Sprintf("%s is in %s before and in %s after, so it is left out", own.Path, earlier, unit))
	}
	f.unitOf[node] = unit
	if unit != model.UnitBytes {
		node.Value.Unit = unit
	}
	node.Value.Amounts[side] += f.metric.Of(own).OrZero()
	if node.Parent == role {
		add(role, side, effective.OrZero())
	}
}
