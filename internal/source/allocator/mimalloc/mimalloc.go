// Package mimalloc walks the heap of mimalloc 2 and 3.
//
// It needs no symbols. Both keep a descriptor for each page, which is mimalloc's word for a slab, with
// the size of its blocks and the number in use. Version 2 has those at the start of aligned segments,
// which are found by their shape. Version 3 has a map of all pages, which one of its variables points to.
package mimalloc

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	name     = "mimalloc"
	wordSize = allocator.WordSize
	// sliceSize is the unit of which pages are made.
	sliceSize = 64 << 10
	// leastData is less than the variables of any release take up.
	leastData = 16 << 10
	// mimalloc asks the kernel for addresses in this range, in steps of hintAlignment.
	lowestHint, highestHint, hintAlignment = 2 << 40, 32 << 40, 4 << 20
	// hugePageSize is that of the kernel's transparent huge pages.
	hugePageSize = 2 << 20
)

type span = allocator.Span

// Allocator is mimalloc. It remembers which files have it linked in.
type Allocator struct{ finder allocator.Finder }

// New returns an Allocator that has seen no files.
func New() *Allocator {
	texts := []string{"mimalloc: error: "}
	return &Allocator{allocator.Finder{Library: "libmimalloc", Texts: texts, LeastData: leastData}}
}

// Name implements allocator.Allocator.
func (*Allocator) Name() string { return name }

// Open implements allocator.Allocator.
func (a *Allocator) Open(process target.Process) allocator.Walker {
	return &walker{finder: &a.finder, process: process}
}

type walker struct {
	finder  *allocator.Finder
	process target.Process
	copies  []allocator.Copy
}

// Detect implements allocator.Walker. It opens files only if a mapping looks like one of mimalloc's.
func (w *walker) Detect(maps allocator.Mappings) (int64, bool) {
	w.copies = w.finder.Find(w.process, maps, hasHinted(maps) || hasArena(maps))
	if w.copies == nil {
		return 0, false
	}
	return maps.Unclaimed(), true
}

// hasHinted reports whether memory is in use at an address of the kind that mimalloc chooses.
func hasHinted(maps allocator.Mappings) bool {
	for i := range maps {
		if m := &maps[i]; m.Start >= lowestHint && m.Start < highestHint && m.Start%hintAlignment == 0 && isUsed(m) {
			return true
		}
	}
	return false
}

// hasArena reports whether a mapping is like the large ones that mimalloc reserves ahead of need.
func hasArena(maps allocator.Mappings) bool {
	for i := range maps {
		if m := &maps[i]; m.NoReserve && m.Size >= segmentSize && isUsed(m) {
			return true
		}
	}
	return false
}

func isUsed(m *model.Mapping) bool {
	return m.File.Inode == 0 && m.Perms&model.PermWrite != 0 && m.Anonymous+m.Swap > 0
}

// Measure implements allocator.Walker.
func (w *walker) Measure(walk *allocator.Walk) (allocator.Usage, error) {
	return walk.Settle(func(tally *allocator.Tally) error {
		p := pass{Tally: tally, maps: walk.Maps}
		for _, c := range w.copies {
			if err := p.addPageMap(c.Data); err != nil {
				return err
			}
		}
		if p.pageMaps < len(w.copies) {
			if err := p.addSegments(); err != nil {
				return err
			}
		}
		isLibrary := slices.ContainsFunc(w.copies, func(c allocator.Copy) bool { return c.IsLibrary })
		switch {
		case p.release != "":
			p.advise()
			return nil
		case p.hasStrangePages, hasHinted(p.maps), isLibrary && hasArena(p.maps):
			return allocator.UnknownVersion{Allocator: name}
		}
		return allocator.ErrUnused
	})
}

// What returns memory that lies in no page. A forced collection does not in version 2, since it leaves
// out the segments of other threads, and in early releases those that are in use.
const (
	releaseByDecommit = "MIMALLOC_DECOMMIT_DELAY=0 and MIMALLOC_SEGMENT_DECOMMIT_DELAY=0"
	releaseByPurge    = "MIMALLOC_PURGE_DELAY=0"
	releaseByCollect  = "mi_collect(true), or MIMALLOC_PURGE_DELAY=0,"
	// collectInOwners frees the pages whose blocks other threads have freed.
	collectInOwners = "mi_collect(true) in the threads that allocated it"
)

// pass is one reading of all the pages of a process.
type pass struct {
	*allocator.Tally
	maps allocator.Mappings
	// release is the advice for the version. It is empty until a page has made sense.
	release         string
	hasStrangePages bool
	// pageMaps counts the copies of version 3.
	pageMaps int
	// unused is what lies in no page, and emptied what lies in pages without a live block.
	unused, emptied releasable
}

// releasable is memory that is free and resident, and the part of it that other processes map too.
type releasable struct{ resident, shared uint64 }

func (r *releasable) add(resident, shared uint64) {
	r.resident, r.shared = r.resident+resident, r.shared+shared
}

// addFrontier counts the unused memory after the last page of a segment or an arena. If no more of it
// is resident than the rest of a huge page, it has never been used, and mimalloc would not return it.
func (p *pass) addFrontier(s span) {
	middle := min(allocator.AlignUp(s.Start, hugePageSize), s.End)
	near, nearShared := p.AddUnused(span{Start: s.Start, End: middle})
	if far, farShared := p.AddUnused(span{Start: middle, End: s.End}); far > 0 {
		p.unused.add(near+far, nearShared+farShared)
	}
}

// advise names the remedy for the larger kind of free memory. Only the thread that owns a page gives it up.
func (p *pass) advise() {
	p.Advice = allocator.Advice{Release: p.release, Compact: name + allocator.CannotCompact}
	p.AddReleasable(p.unused.resident, p.unused.shared)
	if p.emptied.resident <= p.unused.resident {
		return
	}
	p.AddReleasable(p.emptied.resident, p.emptied.shared)
	p.Advice.Release = collectInOwners
	if p.release != releaseByCollect {
		p.Advice.Release += ", under " + p.release + ","
	}
}
