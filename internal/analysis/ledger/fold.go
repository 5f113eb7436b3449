package ledger

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Folder analyzes one dump after another, for a caller that wants only the sums
// of some paths.
//
// Many trees of nodes are mere lists: no edge touches them, they give no addresses, and
// only their leaves have sizes. Each such leaf is a row under its own path, and all that
// the other rows feel of them is their total. So these trees are left out of the analysis,
// and their sums are kept up to date from the sizes that change.
type Folder struct {
	wanted []func(path string) bool
	// folds has the processes of the last dump, and spare is for the next.
	folds, spare map[model.ProcessID]*fold
	// linked has at least the ids that the last dump's edges name.
	linked map[uint64]bool
	// inner and unfit are the work space of plan.
	inner, unfit map[string]bool
	last         Folded
}

// NewFolder returns a Folder for sets of paths, each of which includes all below its members.
func NewFolder(wanted []func(path string) bool) *Folder {
	return &Folder{
		wanted: wanted, folds: map[model.ProcessID]*fold{}, spare: map[model.ProcessID]*fold{},
		linked: map[uint64]bool{}, inner: map[string]bool{}, unfit: map[string]bool{},
	}
}

// fold is what is left out of one process.
type fold struct {
	leaves []leaf // one for each node, unless nothing is folded
	// groups lists, for each kind of folded leaf, the wanted sets that it is in.
	groups [][]int
	roots  named[struct{}]
	// kept has the positions of the other nodes, and nodes their copies.
	kept  []int32
	nodes []model.Node
	total int64
	// sums has one for each wanted set. It is unknown if no folded leaf is in the set.
	sums []model.Amount
}

type leaf struct {
	size int64
	// group is its place in fold.groups, or notFolded.
	group int
}

const notFolded = -1

// Within these bounds the ownership pass drops no size, and rounds no sum.
const (
	largestFolded = 1 << 40
	largestTotal  = 1 << 52
)

// Folded is a dump whose analysis lacks the folded trees, and has no Graph until a Part needs
// one. It is valid until the next is made.
type Folded struct {
	*AnalyzedDump
	folds     []*fold
	processes []model.ProcessSample
	source    *model.Dump
	whole     *AnalyzedDump
	work      ledger
}

// Fold takes the glances of one Scanner, all of them and in their order.
func (f *Folder) Fold(glance model.Glance) *Folded {
	before, out := f.folds, &f.last
	f.folds, f.spare = f.spare, before
	clear(f.folds)
	if f.relink(glance) {
		clear(before)
	}
	out.source, out.whole, out.folds = glance.Dump, nil, out.folds[:0]
	out.processes = append(out.processes[:0], glance.Processes...)
	for i := range out.processes {
		process, change := &out.processes[i], glance.Changes[i]
		own := before[process.Proc]
		if own == nil || !change.Steady || !own.resize(change.Resized) {
			own = f.plan(process, glance.HeapsOf(process))
		}
		f.folds[process.Proc], out.folds = own, append(out.folds, own)
		if own.leaves != nil {
			for k, n := range own.kept {
				own.nodes[k] = process.Nodes[n]
			}
			process.Nodes = own.nodes
		}
	}
	if len(f.folds) < len(out.folds) { // the mentions of a process that is named twice are merged
		clear(f.folds)
		out.folds = slices.Repeat([]*fold{{}}, len(out.folds))
		copy(out.processes, glance.Processes)
	}
	dump := *glance.Dump
	dump.Processes = out.processes
	out.AnalyzedDump = &AnalyzedDump{Dump: &dump, Footprint: footprint.Measure(&dump)}
	return out
}

// relink notes the ids that edges name, and reports whether any of them is new.
func (f *Folder) relink(glance model.Glance) (hasNew bool) {
	isNew := func(edge model.Edge) bool { return !f.linked[edge.Source] || !f.linked[edge.Target] }
	for i := range glance.Processes {
		hasNew = hasNew || slices.ContainsFunc(glance.Processes[i].Edges, isNew)
	}
	if !hasNew {
		return false
	}
	clear(f.linked)
	for i := range glance.Processes {
		for _, edge := range glance.Processes[i].Edges {
			f.linked[edge.Source], f.linked[edge.Target] = true, true
		}
	}
	return true
}

// resize applies new sizes, and reports whether they still allow the fold.
func (o *fold) resize(resized []model.Resize) bool {
	if o.leaves == nil {
		return true
	}
	for _, change := range resized {
		leaf := &o.leaves[change.Node]
		size, known := change.Size.Get()
		if size < 0 || size > largestFolded || leaf.group != notFolded && !known {
			return false
		}
		rise := size - leaf.size
		leaf.size = size
		if leaf.group == notFolded {
			continue
		}
		o.total += rise
		for _, set := range o.groups[leaf.group] {
			o.sums[set].Add(rise)
		}
	}
	return o.total <= largestTotal
}

// meaningfulRoots are those that the ownership pass or the ledger treats specially, or uses itself.
var meaningfulRoots = map[string]bool{
	model.GlobalRoot: true, model.SharedMemoryRoot: true, model.TracingRoot: true, ownership.WindowsHeap: true,
	model.CategoryAnonymous: true, model.CategoryCode: true, model.CategoryFile: true, model.CategoryShared: true,
	model.CategoryPageTables: true, model.MmapHeap: true,
}

// parentOf returns a path without its last element, which is empty for a root.
func parentOf(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }

// isBare reports whether a node is nothing but a size under the name of its row.
func (f *Folder) isBare(node *model.Node) bool {
	name := node.Path[strings.LastIndexByte(node.Path, '/')+1:]
	return node.Size.IsKnown() && !node.Weak && node.Kind == "" && len(node.Ranges) == 0 &&
		node.Segment == model.FileID{} && !f.linked[node.ID] &&
		name != "" && name != ownership.Unspecified && !strings.HasPrefix(name, "__")
}

// plan chooses the trees to fold.
func (f *Folder) plan(process *model.ProcessSample, heaps model.Heaps) *fold {
	// So many of the largest nodes stay within what the ownership pass admits of one report.
	const mostNodes = 1 << 20
	nodes := process.Nodes
	if process.Proc == 0 || len(nodes) > mostNodes || process.Dialect == model.DialectTotals {
		return &fold{}
	}
	clear(f.inner)
	clear(f.unfit)
	for i := range nodes {
		path := nodes[i].Path
		for above := parentOf(path); above != "" && !f.inner[above]; above = parentOf(above) {
			f.inner[above] = true
		}
	}
	for i := range nodes {
		node := &nodes[i]
		root := model.RootOf(node.Path)
		isSpecial := root == "" || root[0] == '(' || meaningfulRoots[root] || isAllocator(heaps, root)
		if isSpecial || f.inner[node.Path] || !f.isBare(node) {
			f.unfit[root] = true
		}
		f.inner[node.Path] = true // which catches a second mention
	}

	o := &fold{leaves: make([]leaf, len(nodes)), sums: make([]model.Amount, len(f.wanted))}
	all := make([]model.Resize, len(nodes))
	var sets []int
	for i := range nodes {
		path := nodes[i].Path
		all[i] = model.Resize{Node: i, Size: nodes[i].Size}
		if f.unfit[model.RootOf(path)] {
			o.kept, o.leaves[i].group = append(o.kept, int32(i)), notFolded
			continue
		}
		o.roots.get(model.RootOf(path))
		sets = sets[:0]
		for set, has := range f.wanted {
			if has(path) {
				sets = append(sets, set)
			}
		}
		group := slices.IndexFunc(o.groups, func(known []int) bool { return slices.Equal(known, sets) })
		if group < 0 {
			group, o.groups = len(o.groups), append(o.groups, slices.Clone(sets))
		}
		o.leaves[i].group = group
	}
	if len(o.groups) == 0 || !o.resize(all) {
		return &fold{}
	}
	o.nodes = make([]model.Node, len(o.kept))
	return o
}

// Part is what a Folded dump knows of one process. The folded leaves of a set add its
// sum to the rows in the set, and to the effective sizes of its topmost nodes.
type Part struct {
	dump    *AnalyzedDump
	process int
	fold    *fold
	work    *ledger
	rows    []Row
}

// Part returns the Part of the dump's i-th process. It is valid until the next is made.
func (f *Folded) Part(i int) Part {
	part := Part{dump: f.AnalyzedDump, process: i, fold: f.folds[i], work: &f.work}
	if part.fold.leaves != nil && part.fold.isReachedBy(&f.Dump.Processes[i]) {
		if f.whole == nil {
			f.whole = Analyze(f.source)
		}
		part.dump, part.fold = f.whole, &fold{}
	}
	return part
}

// isReachedBy reports whether another row may lie in a folded tree, as when a file gives
// a category the name of a node.
func (o *fold) isReachedBy(process *model.ProcessSample) bool {
	reaches := func(path string) bool { return o.roots.find(model.RootOf(path)) != nil }
	for i := range process.Maps {
		category := process.Maps[i].Category
		if (i == 0 || category != process.Maps[i-1].Category) && reaches(category) {
			return true
		}
	}
	for i := range process.Nodes {
		if slices.ContainsFunc(process.Nodes[i].Ranges, func(r model.Range) bool { return reaches(r.Category) }) {
			return true
		}
	}
	return reaches(process.RequestedPath)
}

// IsFolded reports whether all that lies under a root is folded, so that Rows and Nodes have nothing of it.
func (p *Part) IsFolded(root string) bool { return p.fold.roots.find(root) != nil }

// Sum returns what is folded of a set, in the ledger and among the nodes. Each is
// unknown if nothing is.
func (p *Part) Sum(set int) (rows, nodes model.Amount) {
	if p.fold.sums == nil {
		return rows, nodes
	}
	nodes = p.fold.sums[set]
	if nodes.OrZero() > 0 && p.dump.hasLedger(p.process) {
		rows = nodes
	}
	return rows, nodes
}

// Rows returns the other rows, in no order.
func (p *Part) Rows() []Row {
	if p.rows == nil && p.dump.hasLedger(p.process) {
		p.resolve()
		p.work.fill(p.dump, p.process, p.fold.total)
		p.rows = p.work.leaves()
	}
	return p.rows
}

// Nodes returns the other nodes.
func (p *Part) Nodes() []ownership.Node {
	p.resolve()
	first, end := p.dump.Graph.Of(p.dump.Dump.Processes[p.process].Proc)
	return p.dump.Graph.Nodes[first:end]
}

func (p *Part) resolve() {
	if p.dump.Graph == nil {
		p.dump.Graph = ownership.Resolve(p.dump.Dump.Processes)
	}
}
