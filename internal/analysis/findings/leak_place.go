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

func (t *tally) add(names []string, column int, bytes int64) {
	for _, name := range names {
		if t.children[name] == nil {
			if t.children == nil {
				t.children = map[string]*tally{}
			}
			t.children[name] = &tally{}
		}
		t = t.children[name]
		t.bytes[column] += bytes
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
	rows, stacks     tally
}

// place finds the row and the stack behind each suspect's growth.
func place(recording *model.Recording, suspects []*suspect) error {
	slices.SortFunc(suspects, func(a, b *suspect) int {
		return cmp.Or(cmp.Compare(b.Rise(), a.Rise()), cmp.Compare(a.proc.ID, b.proc.ID))
	})
	work := placings{}
	var all []*placing
	for _, s := range suspects {
		p := &placing{suspect: s, rowsAt: s.comparableDumps(), stacksAt: s.choose(func(at sighting) bool { return at.hasProfiles })}
		if needed := slices.Concat(p.rowsAt, p.stacksAt); len(work) < mostPlacingDumps || work.hasAll(needed) {
			all = append(all, p)
			for _, at := range needed {
				if !slices.Contains(work[at.dump], p) {
					work[at.dump] = append(work[at.dump], p)
				}
			}
		}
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
				p.rows.add(strings.Split(row.Path, "/"), column, row.Bytes)
			}
		}
		if column := slices.IndexFunc(p.stacksAt, isThis); column >= 0 {
			p.addProfiles(dump.Processes[i].Profiles, column)
		}
	}
}

func (p *placing) addProfiles(profiles []model.Profile, column int) {
	for _, profile := range profiles {
		for i := range profile.Samples {
			if sample := &profile.Samples[i]; sample.LiveBytes() > 0 {
				p.stacks.add(append([]string{profile.Heap}, sample.Stack.Names()...), column, sample.LiveBytes())
			}
		}
	}
}

func (p *placing) conclude() {
	p.row = p.rows.deepest(p.rowsAt, p.Rate/2)
	if !p.inFootprint && p.node != "" && !strings.Contains(p.row.path(), p.node) {
		p.row = cause{strings.Split(p.node, "/"), p.Rate}
	}
	if stack := p.stacks.deepest(p.stacksAt, p.Rate/2); len(stack.names) > 1 {
		p.heap, p.stack = stack.names[0], cause{stack.names[1:], stack.rate}
	}
}
