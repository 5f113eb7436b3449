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
	// The dumps that are compared must span one part in leastSpanPart of the growth.
	leastSpanPart = 3
	// A dump is swapped for a lower one that differs by one part in notableRisePart of the growth.
	notableRisePart = 10
	// Below littleOfRate of a growth in malloc, live blocks are not its cause.
	littleOfRate = 0.25
)

// placing gathers the rows and stacks of one suspect, to find where its growth lies.
type placing struct {
	*suspect
	rowsAt, stacksAt []sighting
	rows             tally
	stacks           stackTable
	frames           frameRules
}

// place finds the row and the stacks behind each suspect's growth. It returns the leaks,
// of which one suspect may turn out to be several, or none.
func place(recording *model.Recording, suspects []*suspect) (leaks []*suspect, err error) {
	slices.SortStableFunc(suspects, func(a, b *suspect) int {
		return cmp.Or(cmp.Compare(b.Rise(), a.Rise()), cmp.Compare(a.proc.ID, b.proc.ID))
	})
	work := placings{}
	var all []*placing
	for _, s := range suspects {
		p := &placing{
			suspect: s, stacks: stackTable{}, frames: newFrameRules(s.Heaps),
			rowsAt: s.comparableDumps(), stacksAt: s.profiledDumps(),
		}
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
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b *placing) int { return cmp.Compare(a.depthOf(a.climb), b.depthOf(b.climb)) })
	for _, p := range all {
		if p.findRow(leaks) {
			divided := p.divideByStack()
			for _, leak := range divided {
				leak.findTypes()
			}
			leaks = append(leaks, divided...)
		}
	}
	return leaks, nil
}

// comparableDumps returns dumps of the richest kind of which there are enough.
func (s *suspect) comparableDumps() []sighting {
	const richest = 7
	for richness := richest; richness >= 0; richness-- {
		fits := func(at sighting) bool { return at.richness == richness }
		if chosen := s.choose(s.From, s.To, shareOf, fits); chosen != nil {
			return chosen
		}
	}
	return nil
}

// profiledDumps returns dumps with heap profiles. That of a collected heap changes
// only at a collection, which may be rare, and is repeated in between; or else it holds
// garbage, which the footprint does not show going.
func (s *suspect) profiledDumps() []sighting {
	if s.isInCollectedHeap(s.node) {
		isNew := func(at sighting) bool { return at.hasNewProfile }
		held := func(at sighting) int64 { return at.collectedBytes }
		if chosen := s.choose(s.From, s.To, held, isNew); chosen != nil {
			return chosen
		}
		if chosen := s.choose(s.seen[0].time, s.seen[len(s.seen)-1].time, held, isNew); chosen != nil {
			return chosen
		}
	}
	return s.choose(s.From, s.To, shareOf, func(at sighting) bool { return at.hasProfiles })
}

func shareOf(at sighting) int64 { return at.bytes }

// choose returns an even choice of the dumps that fit, if they span enough of a period.
func (s *suspect) choose(from, to float64, level func(sighting) int64, fits func(sighting) bool) []sighting {
	var fitting []sighting
	for _, at := range s.seen {
		if at.time >= from && at.time <= to && fits(at) {
			fitting = append(fitting, at)
		}
	}
	if len(fitting) < 2 || fitting[len(fitting)-1].time-fitting[0].time < (to-from)/leastSpanPart {
		return nil
	}
	if len(fitting) <= placingDumps {
		return fitting
	}
	// The floor shows a leak best. Where the difference is small, suspects share their dumps.
	chosen := make([]sighting, placingDumps)
	for i := range chosen {
		stretch := fitting[i*len(fitting)/placingDumps : (i+1)*len(fitting)/placingDumps]
		lowest := slices.MinFunc(stretch, func(a, b sighting) int { return cmp.Compare(level(a), level(b)) })
		chosen[i] = stretch[0]
		if float64(level(chosen[i])-level(lowest)) > s.Rise()/notableRisePart {
			chosen[i] = lowest
		}
	}
	return chosen
}

// placings is the visitor that fills the placings. It lists, for each dump, those that need it.
type placings map[int][]*placing

func (w placings) hasAll(needed []sighting) bool {
	return !slices.ContainsFunc(needed, func(at sighting) bool { return w[at.dump] == nil })
}

func (w placings) dumps() []int { return slices.Sorted(maps.Keys(w)) }

func (w placings) see(n int, dump *model.Dump) {
	analyzed := ledger.Analyze(dump)
	isThis := func(at sighting) bool { return at.dump == n }
	for _, p := range w[n] {
		i := slices.IndexFunc(dump.Processes, func(s model.ProcessSample) bool { return s.Proc == p.proc.ID })
		if column := slices.IndexFunc(p.rowsAt, isThis); column >= 0 {
			for _, row := range analyzed.Rows(i) {
				var bytes [placingDumps]int64
				bytes[column] = row.Bytes
				p.rows.add(strings.Split(row.Path, "/"), &bytes)
			}
		}
		if column := slices.IndexFunc(p.stacksAt, isThis); column >= 0 {
			p.stacks.add(p.frames, dump.Processes[i].Profiles, column)
		}
	}
}

// findRow sets the row of the growth. It returns false if the growth is no leak, or is a known one.
func (p *placing) findRow(known []*suspect) bool {
	if p.node != "" {
		p.row = p.rowOfNode()
		return true
	}
	// The dumps that say most may all lie in a warm-up, when other rows grew faster.
	if p.layer == sharedLayer {
		maps.DeleteFunc(p.rows.children, func(name string, _ *tally) bool { return name != model.CategoryShared })
	}
	isAlone := true
	for _, other := range known {
		if other.history == p.history && p.layer != sharedLayer {
			isAlone = false
			delete(p.rows.children, model.RootOf(other.row.path()))
		}
	}
	if p.layer == outerLayer && len(p.judgeable(p.native.points)) >= growth.MinPoints {
		maps.DeleteFunc(p.rows.children, func(name string, _ *tally) bool { return p.isInCollectedHeap(name) })
	}
	p.row = p.rows.deepest(p.rowsAt, mostOfRate*p.Rate)
	path, live := p.row.path(), p.nodes.pointsOf(model.MallocLive)
	liveRate := growth.FloorSlope(live, p.From, p.To)
	inMalloc := model.RootOf(path) == model.CategoryMalloc
	switch {
	case (inMalloc || path == "" && isAlone && p.layer == outerLayer) && liveRate > mostOfRate*p.Rate:
		// In a few dumps, a sawtooth between live and free can look like growth of either.
		if !model.Under(path, model.MallocLive) {
			p.row = cause{strings.Split(model.MallocLive, "/"), liveRate}
		}
	case path == "":
		return isAlone && (len(p.collected) == 0 || p.layer == sharedLayer)
	case model.Under(path, model.MallocFree),
		inMalloc && len(p.judgeable(live)) >= growth.MinPoints && liveRate < littleOfRate*p.Rate:
		return false
	case p.isInCollectedHeap(path):
		// Its heap has been judged by what is alive in it, unless only the pages are known.
		heap := p.collected[path]
		p.node = path
		return heap != nil && heap.isOpaque && p.Rise() >= leastUnseenRise
	}
	return true
}

// divideByStack returns a leak for each stack that explains a good part of the growth.
func (p *placing) divideByStack() (leaks []*suspect) {
	maps.DeleteFunc(p.stacks, func(key string, _ *[placingDumps]int64) bool {
		// A runtime's own mappings may grow beside its buffers, and hold none of malloc's blocks.
		isBeside := heapOfKey(key) == model.MmapHeap && model.Under(p.row.path(), model.MallocLive)
		return isBeside || !p.profileMayLieIn(heapOfKey(key), p.row.path())
	})
	var interval int64
	for key := range p.stacks {
		if heap := p.heaps[heapOfKey(key)]; heap != nil {
			interval = max(interval, heap.interval)
		}
	}
	stacks := p.stacks.separate(p.frames, p.stacksAt, p.Rate, interval)
	// An interpreter's own frames do not tell the leaks of its program apart.
	if len(stacks) < 2 || p.cycles.isThere() && !p.frames.hasOwn(stacks) {
		stack := p.stacks.explain(p.frames, p.stacksAt, p.Rate)
		if len(stack.names) > 1 && !p.frames.isRuntimeOnly(stack.names[1:]) {
			p.blameOn(p.suspect, stack)
		}
		return []*suspect{p.suspect}
	}
	for _, stack := range stacks {
		leak := *p.suspect
		leak.Rate = stack.rate
		p.blameOn(&leak, stack)
		leaks = append(leaks, &leak)
	}
	return leaks
}

// blameOn gives a leak its stack, whose names start with that of the heap.
func (p *placing) blameOn(leak *suspect, stack cause) {
	leak.heap, leak.stack = stack.names[0], cause{stack.names[1:], stack.rate}
	leak.blamed = p.frames.blame(leak.heap, leak.stack.names, len(p.stacksAt)-1)
}

// rowOfNode returns the deepest row that explains the growth of the node. A row's path
// starts with whatever the node was allocated from.
func (p *placing) rowOfNode() cause {
	own := strings.Split(p.node, "/")
	names, subtree := p.rows.find(own, 0)
	if subtree == nil {
		return cause{own, p.Rate}
	}
	below := subtree.deepest(p.rowsAt, mostOfRate*p.Rate)
	if below.names != nil && p.holdsLiveData(strings.Join(slices.Concat(own, below.names), "/")) {
		return cause{append(names, below.names...), below.rate}
	}
	return cause{names, p.Rate}
}
