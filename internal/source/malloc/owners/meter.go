package owners

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// windowPages are examined at once.
	windowPages = 1024
	// maxWindows bounds the work for one process, at 64 GiB of pages of 4 KiB.
	maxWindows = 1 << 14
	// maxDenseWindows is the longest piece that is examined where absent pages cost as much as others.
	maxDenseWindows = 1 << 8
)

// amounts is the memory of a mapping or of a piece, resident or swapped. Lazily freed pages are left out.
type amounts struct {
	// whole counts every page in full, and share as much as the process bears. swapped is a part of share.
	whole, share, swapped int64
}

// isPrivate is false for a mapping whose pages belong to an object.
func isPrivate(m *model.Mapping) bool {
	return m.Perms&model.PermShared == 0 && m.PrivateHugetlb+m.SharedHugetlb == 0
}

// lazyOf returns the process's share of a mapping's lazily freed pages, as the ledger counts it.
func lazyOf(m *model.Mapping) int64 {
	return max(0, min(m.LazyFree, m.PSS-m.PSSDirty.OrZero(), m.AnonymousPSS()))
}

// amountsOf returns the anonymous memory of a private mapping, and all of a shared one.
func amountsOf(m *model.Mapping) amounts {
	swapped := m.SwapPSS.Or(model.Known(m.Swap)).OrZero()
	if !isPrivate(m) {
		huge := m.PrivateHugetlb + m.SharedHugetlb
		return amounts{m.RSS + huge + m.Swap, m.PSS + huge + swapped, swapped}
	}
	return amounts{m.Anonymous - m.LazyFree + m.Swap, m.AnonymousPSS() - lazyOf(m) + swapped, swapped}
}

// Density holds, for each kind of owner and site, the part of its addresses that was resident.
type Density map[densityKey]float64

type densityKey struct {
	kind kind
	site tracker.Site
}

func densityOf(pieces []piece) Density {
	density, sizes := Density{}, Density{}
	for i := range pieces {
		key := densityKey{pieces[i].kind, pieces[i].site}
		density[key] += float64(pieces[i].whole)
		sizes[key] += float64(pieces[i].Size)
	}
	for key, size := range sizes {
		density[key] /= size
	}
	return density
}

// expected returns the bytes that a piece would have if it were as full as its like was before.
func (d Density) expected(p *piece) float64 {
	if density, known := d[densityKey{p.kind, p.site}]; known {
		return max(density*float64(p.Size), 1)
	}
	return float64(p.Size)
}

// pageBytes holds the bytes in each target.PageState.
type pageBytes [target.Private + 1]float64

// meter divides the kernel's counts for a mapping among its pieces.
type meter struct {
	open   func() target.Pages // nil once it has been called
	pages  target.Pages
	before Density

	// window has the states of the pages from start on, and isHollow is true if all are absent.
	window   []target.PageState
	start    uint64
	isHollow bool
	windows  int
	// isDense is true once the pages have turned out not to be sparse ones.
	isDense bool
}

// measure sets the amounts of all pieces of one mapping. They never add up to more than it has.
func (t *meter) measure(m *model.Mapping, pieces []piece) {
	total := amountsOf(m)
	if len(pieces) == 1 {
		pieces[0].amounts = total
		return
	}
	var inAll pageBytes
	inAll[target.Swapped], inAll[target.Private] = float64(m.Swap), float64(m.PrivateAnonymous())
	resident, residentShare := float64(m.Anonymous), float64(m.AnonymousPSS())
	if !isPrivate(m) {
		inAll[target.Private] = float64(m.PrivateClean + m.PrivateDirty + m.PrivateHugetlb)
		resident, residentShare = float64(total.whole-m.Swap), float64(total.share-total.swapped)
	}
	inAll[target.Shared] = max(0, resident-inAll[target.Private])
	counts := t.count(m, pieces, inAll)
	takeLazy(pieces, counts, float64(lazyOf(m)))

	// Each shared or swapped page costs the process the average for the mapping.
	perShared := ratio(residentShare-inAll[target.Private], inAll[target.Shared])
	perSwapped := ratio(float64(total.swapped), inAll[target.Swapped])
	for i, c := range counts {
		swapped := c[target.Swapped] * perSwapped
		pieces[i].amounts = amounts{
			whole:   int64(c[target.Private] + c[target.Shared] + c[target.Swapped]),
			share:   int64(c[target.Private] + c[target.Shared]*perShared + swapped),
			swapped: int64(swapped),
		}
	}
}

// ratio returns part divided by whole, within 0 and 1.
func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return max(0, min(part/whole, 1))
}

// count returns the pages of each piece. Those that cannot be examined share what the others leave.
func (t *meter) count(m *model.Mapping, pieces []piece, inAll pageBytes) []pageBytes {
	counts, expected := make([]pageBytes, len(pieces)), make([]float64, len(pieces))
	var counted pageBytes
	var allExpected float64
	for i := range pieces {
		p := &pieces[i]
		if inAll[target.Private] == float64(m.Size) {
			counts[i][target.Private] = float64(p.Size)
		} else if bytes, ok := t.examine(p.Start, p.End(), m.End()); ok {
			counts[i] = bytes
		} else {
			expected[i] = t.before.expected(p)
			allExpected += expected[i]
		}
		for state := range counted {
			counted[state] += counts[i][state]
		}
	}
	// The pages are read a moment after the kernel's counts, which also leave out its page of zeros.
	for i := range counts {
		for state := range counted {
			rest := max(0, inAll[state]-counted[state]) * ratio(expected[i], allExpected)
			counts[i][state] = counts[i][state]*ratio(inAll[state], counted[state]) + min(rest, float64(pieces[i].Size))
		}
	}
	return counts
}

// takeLazy takes lazily freed pages, which look like any other, off the pieces that may have them, or else off all.
func takeLazy(pieces []piece, counts []pageBytes, lazy float64) {
	for _, onlyMarked := range []bool{true, false} {
		var sum float64
		for i := range pieces {
			if pieces[i].isLazy || !onlyMarked {
				sum += counts[i][target.Private]
			}
		}
		for i := range pieces {
			if pieces[i].isLazy || !onlyMarked {
				counts[i][target.Private] -= counts[i][target.Private] * ratio(lazy, sum)
			}
		}
		lazy = max(0, lazy-sum)
	}
}

// examine counts the pages from start to end, in a mapping that ends at limit.
func (t *meter) examine(start, end, limit uint64) (_ pageBytes, ok bool) {
	if t.open != nil {
		t.pages, t.open = t.open(), nil
	}
	var pages [target.Private + 1]uint64
	for at := start; at < end; {
		if at < t.start || at >= t.start+uint64(len(t.window))*target.PageSize {
			at, ok = t.advance(at, end, limit)
			if !ok {
				return pageBytes{}, false
			}
			continue
		}
		states := t.window[(at-t.start)/target.PageSize:]
		states = states[:min(uint64(len(states)), target.PageCount(at, end-at))]
		for _, state := range states {
			pages[state]++
		}
		at += uint64(len(states)) * target.PageSize
	}
	var bytes pageBytes
	for state := target.Swapped; state <= target.Private; state++ {
		bytes[state] = float64(pages[state] * target.PageSize)
	}
	return bytes, true
}

// advance moves the window to an address, or beyond it to the next page that is not absent. It returns
// where that is, or end.
func (t *meter) advance(at, end, limit uint64) (_ uint64, ok bool) {
	const longest = maxDenseWindows * windowPages
	sparse, isSparse := t.pages.(target.SparsePages)
	isLong := target.PageCount(at, end-at) > longest
	if isSparse && !t.isDense && (t.isHollow || isLong) {
		next, err := sparse.NextOccupied(at, end)
		t.isDense = err != nil
		if err == nil {
			at = next
		}
	}
	if at >= end {
		return end, true
	}
	if t.pages == nil || t.windows == maxWindows || isLong && (!isSparse || t.isDense) {
		return 0, false
	}
	t.windows++
	if t.window == nil {
		t.window = make([]target.PageState, windowPages)
	}
	t.start, t.window = at, t.window[:min(windowPages, target.PageCount(at, limit-at))]
	if t.pages.PageStates(at, t.window) != nil {
		t.pages, t.window = nil, nil
		return 0, false
	}
	t.isHollow = !slices.ContainsFunc(t.window, func(s target.PageState) bool { return s != target.Absent })
	return at, true
}
