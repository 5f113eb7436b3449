package tracker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const (
	// maxChanged bounds the addresses that one watch remembers.
	maxChanged = 1 << 21
	// maxReporters bounds the paths that are listed for one block.
	maxReporters = 8
)

// Watch starts to note the addresses that change hands. Providers take time to
// answer, and what they say of such an address may be about another block.
func (h *Heap) Watch() { h.changed = map[uint64]struct{}{} }

// Unwatch ends a Watch.
func (h *Heap) Unwatch() { h.changed = nil }

func (h *Heap) noteChange(event *wire.Event) {
	switch event.Kind {
	case wire.Allocate, wire.Free, wire.Reallocating, wire.Restore:
		if len(h.changed) < maxChanged {
			h.changed[event.Address] = struct{}{}
		}
	}
}

// Inventory is a Snapshot together with its blocks. It needs no lock either.
type Inventory struct {
	Snapshot
	tracker    *Tracker // only to weigh
	generation uint32
	blocks     blockTable
	changed    map[uint64]struct{}
}

// Inventory ends a Watch. It returns nil if there was none, or too much has changed.
func (h *Heap) Inventory() *Inventory {
	defer h.Unwatch()
	if h.changed == nil || len(h.changed) == maxChanged {
		return nil
	}
	return &Inventory{h.Now(), h.tracker, h.generation, h.blocks.fork(), h.changed}
}

// verdict is what the blocks of one row have in common, beyond their site.
type verdict struct {
	reported  model.Amount
	reporters string
}

// share is a part of a site's live blocks. Its count is in units of oneBlock.
type share struct{ bytes, count int64 }

func (s share) plus(other share) share { return share{s.bytes + other.bytes, s.count + other.count} }

// shares holds the parts of each site, by its index.
type shares map[uint32]map[verdict]share

func (s shares) add(site uint32, key verdict, more share) {
	if s[site] == nil {
		s[site] = map[verdict]share{}
	}
	s[site][key] = s[site][key].plus(more)
}

// Check returns the snapshot with each malloc row split by who reported its live
// blocks. It also counts the named addresses at which no block was recorded.
func (v *Inventory) Check(named []source.NamedBlocks) (checked Snapshot, strays int) {
	parts := shares{}
	for address := range v.changed {
		if site, weight, ok := v.own(address); ok {
			parts.add(site, verdict{}, weight)
		}
	}
	repeated, strays := v.findRepeats(named)
	bySite := map[uint32]share{}
	for _, list := range named {
		for _, address := range list.Addresses {
			site, weight, ok := v.own(address)
			if !ok || v.hasChanged(address) {
				continue
			}
			if paths, isRepeated := repeated[address]; isRepeated {
				repeated[address] = append(paths, list.Path)
			} else {
				bySite[site] = bySite[site].plus(weight)
			}
		}
		for site, sum := range bySite {
			parts.add(site, verdict{model.Known(1), list.Path}, sum)
		}
		clear(bySite)
	}
	for address, paths := range repeated {
		if site, weight, ok := v.own(address); ok {
			parts.add(site, verdict{model.Known(2), joinReporters(paths)}, weight)
		}
	}

	checked = v.Snapshot
	checked.rows = make([]row, 0, len(v.rows))
	for _, r := range v.rows {
		checked.rows = r.split(checked.rows, parts[r.site])
	}
	return checked, strays
}

func (v *Inventory) hasChanged(address uint64) bool {
	_, changed := v.changed[address]
	return changed
}

// own finds a block unless it is inherited, and so in the parent's profile only.
func (v *Inventory) own(address uint64) (site uint32, weight share, ok bool) {
	b := v.blocks.find(address)
	if b.address == 0 || b.generation != v.generation {
		return 0, share{}, false
	}
	weight.bytes, weight.count = v.tracker.weigh(b.size)
	return b.site, weight, true
}

// findRepeats returns an empty list for each block that is named more than once.
// Crossing blocks off a copy of the table is several times quicker than sorting.
func (v *Inventory) findRepeats(named []source.NamedBlocks) (repeated map[uint64][]string, strays int) {
	repeated = map[uint64][]string{}
	unnamed := v.blocks.fork()
	for _, list := range named {
		for _, address := range list.Addresses {
			switch {
			case unnamed.take(address).address != 0 || v.hasChanged(address):
			case v.blocks.find(address).address == 0:
				strays++
			default:
				repeated[address] = nil
			}
		}
	}
	return repeated, strays
}

// joinReporters lists a path twice only if nobody else reported the block.
func joinReporters(paths []string) string {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	switch {
	case len(paths) == 1:
		paths = append(paths, paths[0])
	case len(paths) > maxReporters:
		paths = append(paths[:maxReporters], "…")
	}
	return strings.Join(paths, "; ")
}

// split appends rows that sum to r, counter by counter. The one without a verdict
// has all that was freed, and what is live and in no part is unreported.
func (r row) split(rows []row, parts map[verdict]share) []row {
	if r.kind != ofMalloc {
		return append(rows, r)
	}
	var done share
	// Rounding the running sum keeps the rounded counts' sum, too.
	take := func(v verdict, upTo share) row {
		part := row{siteKey: r.siteKey, site: r.site, verdict: v}
		part.allocatedBytes, part.allocatedCount = upTo.bytes-done.bytes, (whole(upTo.count)-whole(done.count))*oneBlock
		done = upTo
		return part
	}
	keep := func(part row) {
		if part.allocatedCount > 0 {
			rows = append(rows, part)
		}
	}

	unchecked := take(verdict{}, share{r.freedBytes, r.freedCount}.plus(parts[verdict{}]))
	unchecked.freedBytes, unchecked.freedCount = r.freedBytes, r.freedCount
	keep(unchecked)
	for _, v := range slices.SortedFunc(maps.Keys(parts), compareVerdicts) {
		if v.reported.IsKnown() {
			keep(take(v, done.plus(parts[v])))
		}
	}
	keep(take(verdict{reported: model.Known(0)}, share{r.allocatedBytes, r.allocatedCount}))
	return rows
}

func compareVerdicts(a, b verdict) int {
	return cmp.Or(cmp.Compare(a.reported.OrZero(), b.reported.OrZero()), cmp.Compare(a.reporters, b.reporters))
}
