package ledger

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

func bytesOf(owner *model.Owner) int64 { return max(0, min(owner.Bytes, largestClaim)) }

// reserveForOwners moves the memory of owners to the anonymous pool, from that of the mappings it was merged
// with. It then sets aside the part that claims are unlikely to lie in, and so draw on last.
func (l *ledger) reserveForOwners(owners []model.Owner) (reserve pool) {
	var wanted int64
	for i := range owners {
		owner := &owners[i]
		if !owner.MapsForHeap {
			wanted += bytesOf(owner)
		}
		if from := l.pools.find(owner.Category); from != nil {
			bytes, swapped := bytesOf(owner), owner.Swapped
			bytes, swapped = take(&bytes, &from.bytes), take(&swapped, &from.swapped)
			to := l.pool(model.CategoryAnonymous)
			to.bytes, to.swapped = to.bytes+bytes, to.swapped+swapped
		}
	}
	return pool{bytes: take(&wanted, &l.pool(model.CategoryAnonymous).bytes)}
}

// chargeOwners divides the anonymous memory that is left among those who mapped it. If claims have left
// too little, that comes off the owners that map for a heap, and then off the largest.
func (l *ledger) chargeOwners(owners []model.Owner) {
	if len(owners) == 0 {
		return
	}
	left := *l.rows.get(model.CategoryAnonymous)
	excess := -max(0, left.Bytes)
	for i := range owners {
		excess += bytesOf(&owners[i])
	}
	if excess > 0 {
		owners = slices.SortedStableFunc(slices.Values(owners), func(a, b model.Owner) int {
			switch {
			case a.MapsForHeap == b.MapsForHeap:
				return cmp.Compare(b.Bytes, a.Bytes)
			case a.MapsForHeap:
				return -1
			}
			return 1
		})
	}
	for i := range owners {
		owner := &owners[i]
		bytes := bytesOf(owner)
		take(&excess, &bytes)
		swapped := min(owner.Swapped, bytes)
		swapped = take(&swapped, &left.Swapped)
		l.addSwapped(model.CategoryAnonymous, -bytes, -swapped)
		l.addSwapped(model.MmapHeap+"/"+owner.Module+"/"+owner.Function, bytes, swapped)
	}
}

// chargeMakers gives what is left of each shared object without a name to the owner that made it.
func (l *ledger) chargeMakers(owners []model.Owner, share *footprint.Share) {
	var makers map[model.FileID]*model.Owner
	for i := range owners {
		if owner := &owners[i]; owner.Object != (model.FileID{}) {
			if makers == nil {
				makers = map[model.FileID]*model.Owner{}
			}
			makers[owner.Object] = owner
		}
	}
	for _, part := range share.Objects {
		maker, kind := makers[part.Object.File], part.Object.Kind
		if maker != nil && (kind == model.AnonymousShared || kind == model.Hugetlb) {
			category := part.Object.Category()
			l.add(category+"/"+maker.Module+"/"+maker.Function, take(&part.Bytes, &l.rows.get(category).Bytes))
		}
	}
}
