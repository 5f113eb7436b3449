// Package tcmalloc walks the heap of the tcmalloc in gperftools.
//
// It needs no symbols. The page heap, the size classes and the central lists are found among the
// module's variables by their shape. The page heap's map leads to every span, which says how many of its
// blocks have been handed out. Those that wait in a cache are then taken off. The spans must add up to
// what the page heap says it has from the kernel.
package tcmalloc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	name     = "tcmalloc"
	wordSize = allocator.WordSize
	// leastData is less than the page heap takes up.
	leastData = 768 << 10
	// leastHeap is less than the tables that the first block brings about.
	leastHeap = 1 << 20
)

type span = allocator.Span

// Allocator is tcmalloc. It remembers which files have it linked in.
type Allocator struct{ finder allocator.Finder }

// New returns an Allocator that has seen no files. The second text is from Google's own TCMalloc, which
// is another allocator, and is looked for only to be named as one that is not known.
func New() *Allocator {
	texts := []string{"TCMALLOC_TRANSFER_NUM_OBJ", "HugePageAware: breakdown of used / free / unmapped space:\n"}
	return &Allocator{allocator.Finder{Library: "libtcmalloc", Texts: texts, LeastData: leastData}}
}

// Name implements allocator.Allocator.
func (*Allocator) Name() string { return name }

// Open implements allocator.Allocator.
func (a *Allocator) Open(process target.Process) allocator.Walker {
	return &walker{finder: &a.finder, process: process, found: map[uint64]*variables{}}
}

type walker struct {
	finder  *allocator.Finder
	process target.Process
	copies  []allocator.Copy
	// found holds the variables of the copies, by the start of their data.
	found map[uint64]*variables
}

// Detect implements allocator.Walker.
func (w *walker) Detect(maps allocator.Mappings) (int64, bool) {
	bytes := maps.Unclaimed()
	w.copies = w.finder.Find(w.process, maps, bytes >= leastHeap)
	return bytes, w.copies != nil
}

// Measure implements allocator.Walker.
func (w *walker) Measure(walk *allocator.Walk) (allocator.Usage, error) {
	usage, err := walk.Settle(func(tally *allocator.Tally) error {
		p := pass{Tally: tally, maps: walk.Maps}
		for _, c := range w.copies {
			if w.found[c.Data.Start] == nil {
				v, err := findVariables(tally.Reader, c.Data)
				if err != nil {
					return err
				}
				w.found[c.Data.Start] = v
			}
			if err := p.addHeap(w.found[c.Data.Start]); err != nil {
				return err
			}
		}
		p.describe()
		return nil
	})
	if err != nil && !errors.Is(err, allocator.ErrChanged) {
		clear(w.found) // another library may have taken the place
	}
	return usage, err
}

// pass is one reading of the heaps of a process.
type pass struct {
	*allocator.Tally
	maps allocator.Mappings
	// cached is the bytes in the caches of threads and between them.
	cached uint64
}

func (p *pass) addHeap(v *variables) error {
	h := heap{pass: p, variables: v, tablePages: map[uint64]bool{}}
	h.watchCentralLists()
	if err := h.addSpans(); err != nil {
		return err
	}
	if err := h.subtractTransferCaches(); err != nil {
		return err
	}
	if err := h.subtractThreadCaches(); err != nil {
		return err
	}
	h.addTables()
	return nil
}

func (p *pass) describe() {
	p.Advice = allocator.Advice{
		Release: "MallocExtension::ReleaseFreeMemory, or TCMALLOC_AGGRESSIVE_DECOMMIT=t,",
		Compact: name + allocator.CannotCompact,
	}
	p.Entries = map[string][]model.Entry{model.MallocFree: {model.BytesEntry("cached_size", p.cached)}}
}
