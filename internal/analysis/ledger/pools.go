package ledger

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// pool is the memory that the kernel counts for one category of one process. Claims draw on it.
type pool struct {
	bytes, swapped int64
	// othersBear is what the process maps of the category and others are charged.
	othersBear int64
	claimed    int64
}

// pool returns the pool of a category. It is valid until another is added.
func (l *ledger) pool(category string) *pool { return l.pools.get(category) }

// take lowers *available by as much of *wanted as it can, and returns that much.
func take(wanted, available *int64) int64 {
	taken := max(0, min(*wanted, *available))
	*wanted -= taken
	*available -= taken
	return taken
}

// addPrivate divides the anonymous part of a share among the pools of its mappings.
func (l *ledger) addPrivate(process *model.ProcessSample, share *footprint.Share, modulesOnly bool) {
	rest := pool{bytes: share.Anonymous, swapped: share.Swapped}
	notCharged := process.Anonymous.OrZero() - process.PSSAnon.OrZero()
	rest.othersBear = process.BorneByOthers.Or(model.Known(notCharged)).OrZero()
	// Unlike the proportional sizes this one is not rounded, so what remains of it
	// is what the process gained between the reading of its mappings and its totals.
	gained := process.Anonymous.OrZero()
	for i := range process.Maps {
		m := &process.Maps[i]
		gained -= m.Anonymous
		resident, swapped := m.AnonymousPSS(), m.SwapPSS.Or(model.Known(m.Swap)).OrZero()
		if m.Anonymous == 0 && swapped == 0 {
			continue
		}
		category := m.Category
		if category == model.CategoryFile || model.Under(category, model.CategoryShared) {
			category = model.CategoryAnonymous // pages written through a private mapping
		}
		// LazyFree is not proportional, but such pages are the only clean anonymous ones.
		lazy := max(0, min(m.LazyFree, m.PSS-m.PSSDirty.OrZero(), resident))
		l.addBelow(category, LazilyFreed, lazy)
		p := l.pool(category)
		p.bytes += resident - lazy + swapped
		p.swapped += swapped
		p.othersBear += m.Anonymous - resident
		rest.bytes -= resident + swapped
		rest.swapped -= swapped
		rest.othersBear -= m.Anonymous - resident
	}
	if len(process.Maps) == 0 || modulesOnly {
		*l.pool(model.CategoryAnonymous) = rest
		return
	}
	if process.StandIn.IsKnown() {
		gained = rest.bytes // the stand-in counts what the mappings do not
	}
	l.pool(model.CategoryAnonymous).bytes += take(&gained, &rest.bytes)
	l.addSwapped(Rounding, rest.bytes, rest.swapped)
}

// addShared gives each shared-memory object a pool.
func (l *ledger) addShared(share *footprint.Share) {
	for _, part := range share.Objects {
		p := l.pool(part.Object.Category())
		p.bytes += part.Bytes
		p.othersBear += part.Whole - part.Bytes
	}
	if share.OtherShared < footprint.RoundingSlack && len(share.Objects) > 0 {
		l.add(Rounding, share.OtherShared)
	} else {
		l.add(model.CategoryShared, share.OtherShared)
	}
}

// closePools adds the rows that make each category's sum the kernel's count. reserve is a part of
// the anonymous pool.
func (l *ledger) closePools(heaps model.Heaps, reserve pool) {
	anonymous := l.pool(model.CategoryAnonymous)
	l.settle(model.CategoryAnonymous, &reserve)
	l.categories = l.categories[:0]
	for i := range l.pools.all {
		l.categories = append(l.categories, l.pools.all[i].name)
	}
	slices.Sort(l.categories)
	for _, category := range l.categories {
		switch {
		case category == model.CategoryAnonymous:
		case heaps.Of(category).HasCycleCollector() && l.pools.find(model.CategoryMalloc) != nil:
			l.settle(category, anonymous, &reserve, l.pool(model.CategoryMalloc))
		case isAllocator(heaps, category):
			// An allocator's large blocks, or all of an unrecognised one's, lie in
			// mappings that look like any other.
			l.settle(category, anonymous, &reserve)
		default:
			l.settle(category)
		}
	}
	anonymous.bytes += reserve.bytes
	for _, category := range l.categories {
		p := l.pool(category)
		l.addSwapped(category, p.bytes, p.swapped)
		if category == model.CategoryAnonymous || isAllocator(heaps, category) {
			l.open = append(l.open, category)
		}
	}
}

// settle pays a category's claims from its pool, then from others.
func (l *ledger) settle(category string, others ...*pool) {
	own := l.pool(category)
	pay := func(p *pool) {
		take(&own.claimed, &p.bytes)
		l.addBelow(category, SharedWithOthers, -take(&own.claimed, &p.othersBear))
	}
	pay(own)
	for _, p := range others {
		pay(p)
	}
	l.addBelow(category, NotResident, -own.claimed)
}

// setAgainstWhole pays for the claims that name no category. They could lie
// anywhere but in code and stacks, so they come out of the largest unexplained rows first.
// An observer is overhead as a whole.
func (l *ledger) setAgainstWhole(claimed int64, isObserver bool) {
	if claimed == 0 {
		return
	}
	slices.SortFunc(l.open, func(a, b string) int {
		return cmp.Or(cmp.Compare(l.rows.get(b).Bytes, l.rows.get(a).Bytes), cmp.Compare(a, b))
	})
	l.open = append(l.open, l.categories...)
	for _, path := range l.open {
		if !isObserver && (path == model.CategoryCode || path == model.CategoryStacks) {
			continue
		}
		take(&claimed, &l.rows.get(path).Bytes)
	}
	for _, category := range l.categories {
		l.add(SharedWithOthers, -take(&claimed, &l.pool(category).othersBear))
	}
	l.add(NotResident, -claimed)
}
