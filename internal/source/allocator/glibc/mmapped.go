package glibc

import (
	"cmp"
	"errors"
	"slices"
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
	tail uint64
	// missing and missingCount are what has not been found yet.
	missing, missingCount uint64
	untouched             uint64
	probes                int
}

// findMmapped adds such chunks to the size classes, and returns their bytes that are not in memory.
// Those that are not found are taken to be resident, and of equal size.
func (w *walk) findMmapped(malloc *variables) (untouched uint64, err error) {
	m := mmappedSearch{walk: w, tail: malloc.mmappedTail, missing: malloc.mmappedBytes, missingCount: malloc.mmappedCount}
	runs := w.maps.plainRuns(w.arenaHeaps)
	// Most chunks begin a run or follow another. After that the large runs, which are most likely
	// another heap's, come last.
	for _, isThorough := range []bool{false, true} {
		for i := range runs {
			runs[i].Start, err = m.scan(runs[i], isThorough)
			// Damage means that the run was unmapped under us.
			if err != nil && !errors.As(err, new(allocator.Damage)) {
				return 0, err
			}
		}
		slices.SortFunc(runs, func(a, b span) int { return cmp.Compare(a.Size(), b.Size()) })
	}
	if count := max(m.missingCount, 1); m.missing >= count*target.PageSize {
		class := &w.classes[classOf(m.missing/count)]
		class.count, class.bytes = class.count+int64(count), class.bytes+int64(m.missing)
	}
	return m.untouched, nil
}

// scan looks for a header at the start of each page that is not inside a chunk, or unless it is
// thorough only until there is none. It returns how far it has come.
func (m *mmappedSearch) scan(run span, isThorough bool) (uint64, error) {
	r, address := m.NewRegion(run), run.Start
	for address < r.End && m.missing > 0 && m.probes < maxProbes {
		if err := r.LookUpTo(address + target.PageSize); err != nil {
			return run.End, err
		}
		size, err := m.probe(r, address)
		if err == nil && size > 0 {
			err = m.count(r, span{Start: address, End: address + size})
		}
		if err != nil {
			return run.End, err
		}
		address += max(size, target.PageSize)
		if size == 0 && !isThorough {
			break
		}
	}
	return address, nil
}

func (m *mmappedSearch) count(r *allocator.Region, chunk span) error {
	if err := r.LookUpTo(chunk.End); err != nil {
		return err
	}
	resident, _ := r.Measure(chunk)
	m.missing, m.missingCount = m.missing-chunk.Size(), max(m.missingCount, 1)-1
	m.untouched += chunk.Size() - resident
	m.classes.addLive(chunk.Size(), 1)
	return nil
}

// probe returns the size of the mapping of the chunk at address, or 0 if there is none.
func (m *mmappedSearch) probe(r *allocator.Region, address uint64) (uint64, error) {
	if !r.StateAt(address).IsResident() {
		return 0, nil
	}
	m.probes++
	header := make([]byte, headerSize)
	if err := m.Memory.ReadResident(header, address, target.Shared); err != nil {
		return 0, allocator.AsDamage(err, address)
	}
	size := allocator.Word(header, wordSize) ^ isMmapped + m.tail
	if allocator.Word(header, 0) != 0 || size%target.PageSize != 0 || size > min(r.End-address, m.missing) {
		return 0, nil
	}
	return size, nil
}

// plainRuns returns the runs of mappings that could hold mmapped chunks, without the heaps of arenas.
// A chunk spans several mappings if the program gave advice on a part of it.
func (maps mappings) plainRuns(heaps []span) (runs []span) {
	for i := range maps {
		m := &maps[i]
		isPlain := m.Path == "" && (m.Category == model.CategoryAnonymous || m.Category == model.CategoryMalloc) ||
			strings.HasPrefix(m.Path, "[anon: glibc: malloc]")
		switch last := len(runs) - 1; {
		case !isPlain || m.NoReserve || m.Perms != model.PermRead|model.PermWrite:
		case last >= 0 && runs[last].End == m.Start:
			runs[last].End = m.End()
		case m.Anonymous+m.Swap > 0: // a chunk's header has been written
			runs = append(runs, span{Start: m.Start, End: m.End()})
		}
	}
	return without(runs, heaps)
}

// without returns the parts of some sorted spans that lie in none of the others.
func without(spans, others []span) (rest []span) {
	others = slices.SortedFunc(slices.Values(others), func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range spans {
		for ; len(others) > 0 && others[0].Start < s.End; others = others[1:] {
			if others[0].Start > s.Start {
				rest = append(rest, span{Start: s.Start, End: others[0].Start})
			}
			s.Start = max(s.Start, others[0].End)
		}
		if s.Start < s.End {
			rest = append(rest, s)
		}
	}
	return rest
}
