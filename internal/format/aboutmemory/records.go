package aboutmemory

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	mainName = "Main Process"
	mainType = "main"
	// mergedEntry counts the records that were summed into a node.
	mergedEntry = "merged"
	// valueSuffix keeps a single value apart from a tree of the same name.
	valueSuffix = " (value)"
	// maxFaults bounds how many faulty records of a process are named.
	maxFaults = 3
)

// The kinds and units, by their numbers in a file.
var (
	kindNames = []model.Kind{model.KindNonHeap, model.KindHeap, model.KindOther}
	unitNames = []string{"", model.UnitCount, model.UnitCumulative, model.UnitPercent}
)

// records holds the records of one process, summed by path.
type records struct {
	name   string
	leaves []leaf
	byPath map[string]int
	inner  map[string]bool
	// onHeap is the sum of the explicit records that lie in the heap.
	onHeap      int64
	hasExplicit bool
	problems    []model.Problem
}

type leaf struct {
	model.Node
	merged int64
	fault  string
}

func newRecords(name string) *records {
	return &records{name: name, byPath: map[string]int{}, inner: map[string]bool{}}
}

// add takes in a record, and returns how many new nodes it makes, inner ones included.
func (p *records) add(r *record) int {
	next := p.describe(r)
	if !next.View {
		p.hasExplicit = true
		if next.Kind == model.KindHeap {
			p.onHeap = model.SaturatingSum(p.onHeap, next.Size.OrZero())
		}
	}
	if at, seen := p.byPath[r.Path]; seen {
		p.merge(&p.leaves[at], &next)
		return 0
	}
	p.byPath[r.Path], p.leaves = len(p.leaves), append(p.leaves, next)
	return 1 + markInner(p.inner, r.Path)
}

// describe turns a record into a leaf. One that breaks the format's rules is kept,
// but is added to nothing that it does not fit.
func (p *records) describe(r *record) leaf {
	l := leaf{Node: model.Node{Path: r.Path, Size: number(r.Amount), Kind: model.KindOther, Description: r.Description}}
	if l.Size.OrZero() != 0 {
		l.merged = 1 // like about:memory, do not count leading zeros
	}
	if kind, known := number(r.Kind).Get(); known && kind >= 0 && kind < int64(len(kindNames)) {
		l.Kind = kindNames[kind]
	}
	if unit, known := number(r.Units).Get(); known && unit >= 0 && unit < int64(len(unitNames)) {
		l.Unit = unitNames[unit]
	} else {
		l.Unit = "unknown"
		p.flag(&l, "has no known unit")
	}
	l.View = !strings.HasPrefix(r.Path, Explicit+"/")
	if !l.View && (l.Unit != "" || l.Kind == model.KindOther) {
		l.View = true
		p.flag(&l, "is not bytes in or outside the heap, and is left out of explicit")
	}
	if !l.Size.IsKnown() {
		p.flag(&l, fmt.Sprintf("has the impossible amount %.40s", r.Amount))
	}
	return l
}

func (p *records) merge(l, next *leaf) {
	switch {
	case next.Unit != l.Unit || next.View != l.View:
		p.flag(l, fmt.Sprintf("is repeated with another unit or kind, and that amount, %d, is left out", next.Size.OrZero()))
		return
	case next.Size.IsKnown():
		// Firefox gives some paths both kinds.
		if next.Size.OrZero() > l.Size.OrZero() {
			l.Kind = next.Kind
		}
		l.Size = model.Known(model.SaturatingSum(l.Size.OrZero(), next.Size.OrZero()))
	case l.fault == "":
		l.fault = next.fault
	}
	if l.merged > 0 || next.merged > 0 {
		l.merged++
	}
	if size := l.Size.OrZero(); size == math.MaxInt64 || size == math.MinInt64 {
		p.flag(l, "overflows when its records are summed")
	}
}

func (p *records) flag(l *leaf, fault string) {
	if l.fault != "" {
		return
	}
	l.fault = fault
	if len(p.problems) < maxFaults {
		p.problems = append(p.problems, model.Problem{Source: Source, Text: fmt.Sprintf("the record %.200q %s", l.Path, fault)})
	}
}

// inform adds a problem that loses no data.
func (p *records) inform(text string) {
	p.problems = append(p.problems, model.Problem{Source: Source, Text: text, Informational: true})
}

func (p *records) finish(lacksUsableSize bool) Process {
	if lacksUsableSize {
		p.inform("this Firefox cannot measure heap blocks, so much of the heap is in heap-unclassified")
	}
	p.addUnclassified()
	process := identify(p.name)
	process.Nodes = make([]model.Node, 0, len(p.leaves))
	for _, l := range p.leaves {
		if p.inner[l.Path] && l.Size == model.Known(0) && strings.Contains(l.Path, "/") {
			continue // as Firefox writes for its renderer's frame-allocator
		}
		l.Path = p.freePath(l.Path)
		l.ID, l.PrivateElements = model.NodeID(l.Path), privateElements(l.Path)
		if l.fault != "" {
			l.Entries = append(l.Entries, model.Entry{Name: ownership.InvalidEntry, Text: l.fault, IsText: true})
		}
		if l.merged > 1 {
			l.Entries = append(l.Entries, model.Entry{Name: mergedEntry, Unit: model.UnitObjects, Number: l.merged})
		}
		process.Nodes = append(process.Nodes, l.Node)
	}
	// Reporters walk hash tables. In a steady order, a recording stores only changes.
	slices.SortFunc(process.Nodes, func(a, b model.Node) int { return strings.Compare(a.Path, b.Path) })
	process.Problems = p.problems
	return process
}

func (p *records) addUnclassified() {
	if _, hasOwn := p.byPath[Unclassified]; hasOwn || p.inner[Unclassified] || !p.hasExplicit {
		return
	}
	at, ok := p.byPath[HeapAllocated]
	if !ok || !p.leaves[at].Size.IsKnown() || p.leaves[at].Unit != "" {
		p.inform("the report has no heap-allocated, so heap-unclassified is unknown and explicit is too low")
		return
	}
	p.leaves = append(p.leaves, leaf{Node: model.Node{
		Path: Unclassified, Kind: model.KindHeap,
		Size:        model.Known(model.SaturatingSum(p.leaves[at].Size.OrZero(), -max(p.onHeap, -math.MaxInt64))),
		Description: "Heap blocks that no reporter accounts for.",
	}})
}

// freePath moves a record off an inner node: a single value beside its tree, and any
// other into a leaf below.
func (p *records) freePath(path string) string {
	if !p.inner[path] {
		return path
	}
	suffix := valueSuffix
	if strings.Contains(path, "/") {
		path, suffix = path+"/"+ownership.Unspecified, "'"
	}
	for _, taken := p.byPath[path]; taken || p.inner[path]; _, taken = p.byPath[path] {
		path += suffix
	}
	return path
}

var pidInName = regexp.MustCompile(`^(.*?) ?\(pid:? ?(\d{1,9})?`)

// identify takes apart a name such as "webIsolated=https://example.org (pid 12)".
func identify(name string) Process {
	p, role := Process{Name: name}, name
	if match := pidInName.FindStringSubmatch(name); match != nil {
		role = match[1]
		p.PID, _ = strconv.Atoi(match[2])
	}
	p.Type, p.Site, _ = strings.Cut(role, "=")
	if role == mainName {
		p.Type = mainType
	}
	return p
}
