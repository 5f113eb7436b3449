package glibc

import (
	"errors"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// maxProbes bounds the search for mmapped chunks among other anonymous memory.
const maxProbes = 1 << 15

// mmappedSearch finds the chunks that have a mapping each. Malloc knows their total,
// but keeps no list, and the kernel merges their mappings with the neighbours.
type mmappedSearch struct {
	*walk
	missing   uint64
	untouched uint64
	probes    int
}

// untouchedInMmapped returns the bytes of such chunks that are not in memory. Chunks
// that are not found are taken to be resident.
func (w *walk) untouchedInMmapped(total uint64) (uint64, error) {
	search := mmappedSearch{walk: w, missing: total}
	for _, s := range w.maps.partlyResident() {
		if err := search.scan(w.NewRegion(s)); errors.As(err, new(allocator.Damage)) {
			return 0, allocator.ErrChanged // it was unmapped under us
		} else if err != nil {
			return 0, err
		}
	}
	return search.untouched, nil
}

// scan looks for a header at the start of each page that is not inside a chunk.
func (m *mmappedSearch) scan(r *allocator.Region) error {
	for address := r.Start; address < r.End && m.missing > 0 && m.probes < maxProbes; {
		if err := r.LookUpTo(address + target.PageSize); err != nil {
			return err
		}
		size, err := m.probe(r, address)
		if err != nil {
			return err
		}
		if size > 0 {
			if err := r.LookUpTo(address + size); err != nil {
				return err
			}
			resident, _ := r.Measure(span{Start: address, End: address + size})
			m.missing, m.untouched = m.missing-size, m.untouched+size-resident
		}
		address += max(size, target.PageSize)
	}
	return nil
}

// probe returns the size of the chunk at address, or 0 if there is none.
func (m *mmappedSearch) probe(r *allocator.Region, address uint64) (uint64, error) {
	if !r.StateAt(address).IsResident() {
		return 0, nil
	}
	m.probes++
	header := make([]byte, headerSize)
	if err := m.Memory.ReadResident(header, address, target.Shared); err != nil {
		return 0, allocator.AsDamage(err, address)
	}
	size := allocator.Word(header, wordSize) ^ isMmapped
	if allocator.Word(header, 0) != 0 || size%target.PageSize != 0 || size > min(r.End-address, m.missing) {
		return 0, nil
	}
	return size, nil
}

// partlyResident returns the runs of mappings that could hold untouched pages of
// mmapped chunks. A chunk spans several if the program gave advice on a part of it.
func (maps mappings) partlyResident() (runs []span) {
	var run span
	var resident uint64
	closeRun := func() {
		if resident > 0 && resident < run.Size() {
			runs = append(runs, run)
		}
	}
	for i := range maps {
		m := &maps[i]
		isPlain := m.Path == "" && m.Category == model.CategoryAnonymous ||
			strings.HasPrefix(m.Path, "[anon: glibc: malloc]")
		if !isPlain || m.NoReserve || m.Perms != model.PermRead|model.PermWrite {
			continue
		}
		if m.Start != run.End {
			closeRun()
			run.Start, resident = m.Start, 0
		}
		run.End = m.End()
		resident += uint64(m.Anonymous + m.Swap)
	}
	closeRun()
	return runs
}
