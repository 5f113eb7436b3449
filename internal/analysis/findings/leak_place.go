package findings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	// placingDumps are compared to say where a leak is.
	placingDumps = 7
	// mostPlacingDumps bounds the work for all leaks. The largest come first.
	mostPlacingDumps = 200
)

// cause is a ledger row or a stack, and the rate at which it grows.
type cause struct {
	names []string
	rate  float64
}

func (c cause) path() string { return strings.Join(c.names, "/") }

// tally is a tree of rows or of frames, with its bytes in each of a few dumps.
type tally struct {
	bytes    [placingDumps]int64
	children map[string]*tally
}

func (t *tally) add(names []string, bytes *[placingDumps]int64) {
	for _, name := range names {
		if t.children[name] == nil {
			if t.children == nil {
				t.children = map[string]*tally{}
			}
			t.children[name] = &tally{}
		}
		t = t.children[name]
		for column := range bytes {
			t.bytes[column] += bytes[column]
		}
	}
}

// deepest follows the child that grows fastest, for as long as that has at least
// the given rate.
func (t *tally) deepest(at []sighting, least float64) (found cause) {
	points := make([]growth.Point, len(at))
	for {
		name, fastest := "", least
		for _, candidate := range slices.Sorted(maps.Keys(t.children)) {
			for i := range at {
				points[i] = growth.Point{Time: at[i].time, Value: float64(t.children[candidate].bytes[i])}
			}
			if rate := growth.Slope(points); rate > fastest {
				name, fastest = candidate, rate
			}
		}
		if fastest == least {
			return found
		}
		t, found = t.children[name], cause{append(found.names, name), fastest}
	}
}

// placing is the work on one suspect.
type placing struct {
	*suspect
	rowsAt, stacksAt []sighting
	rows             tally
	stacks           stackTable
}

// place finds the row and the stack behind each suspect's growth.
func place(recording *model.Recording, suspects []*suspect) error {
	for _, s := range suspects {
		s.climb = cmp.Or(s.outer, s.inner)
	}
	slices.SortFunc(suspects, func(a, b *suspect) int {
		return cmp.Or(cmp.Compare(b.Rise(), a.Rise()), cmp.Compare(a.proc.ID, b.proc.ID))
	})
	work := placings{}
	var all []*placing
	for _, s := range suspects {
		p := &placing{suspect: s, stacks: stackTable{}, rowsAt: s.comparableDumps(), stacksAt: s.choose(func(at sighting) bool { return at.hasProfiles })}
		if needed := slices.Concat(p.rowsAt, p.stacksAt); len(work) < mostPlacingDumps || work.hasAll(needed) {
			for _, at := range needed {
				if !slices.Contains(work[at.dump], p) {
					work[at.dump] = append(work[at.dump], p)
				}
			}
		}
		all = append(all, p)
	}
	if err := visit(recording, work); err != nil {
		return err
	}
	for _, p := range all {
		p.conclude()
	}
	return nil
}

// comparableDumps returns dumps of the richest kind of which there are enough.
func (s *suspect) comparableDumps() []sighting {
	const richest = 7
	for richness := richest; richness >= 0; richness-- {
		if chosen := s.choose(func(at sighting) bool { return at.richness == richness }); chosen != nil {
			return chosen
		}
	}
	return nil
}

// choose returns an even choice of the dumps that fit, if they span enough of the growth.
func (s *suspect) choose(fits func(sighting) bool) []sighting {
	var fitting []sighting
	for _, at := range s.seen {
		if at.time >= s.From && at.time <= s.To && fits(at) {
			fitting = append(fitting, at)
		}
	}
	if len(fitting) < 2 || fitting[len(fitting)-1].time-fitting[0].time < (s.To-s.From)/3 {
		return nil
	}
	return spread(fitting, placingDumps)
}

// placings lists, for each dump, who needs it.
type placings map[int][]*placing

func (w placings) hasAll(needed []sighting) bool {
	return !slices.ContainsFunc(needed, func(at sighting) bool { return w[at.dump] == nil })
}

func (w placings) dumps() []int { return slices.Sorted(maps.Keys(w)) }

func (w placings) see(n int, dump *model.Dump) {
	book := ledger.NewBook(dump)
	isThis := func(at sighting) bool { return at.dump == n }
	for _, p := range w[n] {
		i := slices.IndexFunc(dump.Processes, func(process model.Process) bool { return process.Proc == p.proc.ID })
		if column := slices.IndexFunc(p.rowsAt, isThis); column >= 0 {
			for _, row := range book.Rows(i) {
				var bytes [placingDumps]int64
				bytes[column] = row.Bytes
				p.rows.add(strings.Split(row.Path, "/"), &bytes)
			}
		}
		if column := slices.IndexFunc(p.stacksAt, isThis); column >= 0 {
			p.stacks.add(dump.Processes[i].Profiles, column)
		}
	}
}

func (p *placing) conclude() {
	if p.outer != nil {
		p.row = p.rows.deepest(p.rowsAt, p.Rate/2)
		if p.needsInnerClimb(p.row.path()) || p.row.names == nil && p.inner != nil && p.inner.proof != unproven {
			p.climb = p.inner
		}
	}
	if p.climb == nil {
		return
	}
	if p.climb == p.inner {
		p.row = p.rowOfNode()
	}
	// Stacks have no share in the room that a runtime or an allocator adds.
	least := p.Rate / 2
	if p.inner != nil && p.inner.Rate > p.Rate/3 {
		least = min(least, p.inner.Rate/2)
	}
	if stack := p.stacks.explain(p.stacksAt, least); len(stack.names) > 1 {
		p.heap, p.stack = stack.names[0], cause{stack.names[1:], stack.rate}
	}
}

// rowOfNode returns the deepest row that explains the growth of a node. A row's path
// starts with whatever the node was allocated from.
func (p *placing) rowOfNode() cause {
	if p.node == "" {
		return p.rows.deepest(p.rowsAt, p.Rate/2)
	}
	own := strings.Split(p.node, "/")
	names, subtree := p.rows.find(own, 0)
	if subtree == nil {
		return cause{own, p.Rate}
	}
	if below := subtree.deepest(p.rowsAt, p.Rate/2); below.names != nil && holdsLiveData(strings.Join(slices.Concat(own, below.names), "/")) {
		return cause{append(names, below.names...), below.rate}
	}
	return cause{names, p.Rate}
}

// find returns the part of the tree whose path ends with some names, and that path.
func (t *tally) find(names []string, depth int) ([]string, *tally) {
	const longestPrefix = 8
	below := t
	for i := 0; i < len(names) && below != nil; i++ {
		below = below.children[names[i]]
	}
	if below != nil || depth == longestPrefix {
		return slices.Clone(names), below
	}
	for _, name := range slices.Sorted(maps.Keys(t.children)) {
		if path, below := t.children[name].find(names, depth+1); below != nil {
			return append([]string{name}, path...), below
		}
	}
	return nil, nil
}
