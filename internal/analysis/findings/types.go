package findings

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// A finding names at most mostTypes, each of which has one part in leastTypePart of what they all have.
const mostTypes, leastTypePart = 3, 10

// typeCensus is the objects of a process in one dump, by the paths of their types.
type typeCensus struct {
	time  float64
	types map[string]typeSize
}

type typeSize struct{ bytes, count, shared int64 }

// typesOf returns nil unless the objects of a heap were counted for this dump.
func typesOf(heap *model.Heap, process *model.ProcessSample) (types map[string]typeSize) {
	if _, isOld := process.Entry(heap.Name, model.RepeatedEntry); isOld {
		return nil
	}
	for i := range process.Nodes {
		node := &process.Nodes[i]
		if !heap.HoldsObjects(node.Path) {
			continue
		}
		size := typeSize{bytes: node.Size.OrZero()}
		for _, entry := range node.Entries {
			switch entry.Name {
			case model.CountEntry:
				size.count = entry.Number
			case model.SharedEntry:
				size.shared = entry.Number
			}
		}
		if types == nil {
			types = map[string]typeSize{}
		}
		types[node.Path] = size
	}
	return types
}

func (c *cycleHistory) addTypes(time float64, heap *model.Heap, process *model.ProcessSample) {
	if types := typesOf(heap, process); types != nil {
		c.censuses = append(c.censuses, typeCensus{time, types})
	}
}

// typeChange is what one type has gained or copied.
type typeChange struct {
	path         string
	bytes, count int64
}

// notableTypes returns the few largest changes, and the sum of all.
func notableTypes(all []typeChange) (notable []typeChange, total int64) {
	for _, change := range all {
		total += change.bytes
	}
	notable = slices.DeleteFunc(all, func(c typeChange) bool { return c.bytes <= max(0, total/leastTypePart) })
	slices.SortFunc(notable, func(a, b typeChange) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.path, b.path))
	})
	return notable[:min(len(notable), mostTypes)], total
}

func describeTypes(changes []typeChange, describe func(typeChange) string) string {
	var parts []string
	for _, change := range changes {
		parts = append(parts, describe(change))
	}
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return parts[0]
}

func (c typeChange) describeGain() string {
	if c.count <= 0 {
		return "larger " + path.Base(c.path) + " objects"
	}
	return units.Count(c.count) + " more " + path.Base(c.path) + " objects"
}

func (c typeChange) describeBytes() string { return path.Base(c.path) + " " + units.Bytes(c.bytes) }

// findTypes places a leak among the types of a heap with a cycle collector, if they explain it. The ledgers may
// not, since most of them repeat earlier counts.
func (s *suspect) findTypes() {
	if s.layer == sharedLayer || s.layer == namedLayer || s.isInCollectedHeap(s.node) {
		return
	}
	censuses := s.censusesOfGrowth()
	if len(censuses) < 2 {
		return
	}
	span, last := s.To-s.From, censuses[len(censuses)-1]
	var gains []typeChange
	for name := range last.types {
		var bytes, counts series
		for _, census := range censuses {
			bytes.add(census.time, census.types[name].bytes)
			counts.add(census.time, census.types[name].count)
		}
		gain := func(of series) int64 { return int64(span * growth.FloorSlope(of.points, censuses[0].time, last.time)) }
		gains = append(gains, typeChange{name, gain(bytes), gain(counts)})
	}
	notable, total := notableTypes(gains)
	if len(notable) == 0 || float64(total) <= mostOfRate*s.Rate*span {
		return
	}
	s.types = notable
	s.row = cause{strings.Split(s.Of(s.cycles.path).ObjectsPath(), "/"), float64(total) / span}
	if rate := float64(notable[0].bytes) / span; rate > mostOfRate*s.Rate {
		s.row = cause{strings.Split(notable[0].path, "/"), rate}
	}
}

// censusesOfGrowth returns those from the time of the growth, or all if that has too few.
func (s *suspect) censusesOfGrowth() []typeCensus {
	during := slices.DeleteFunc(slices.Clone(s.cycles.censuses), func(c typeCensus) bool {
		return c.time < s.From || c.time > s.To
	})
	if len(during) < 2 {
		return s.cycles.censuses
	}
	return during
}

// copiedTypes returns the types in the pages that a child no longer shares with its parent. It has inherited as
// much of a type as both have.
func copiedTypes(child, parent map[string]typeSize) []typeChange {
	var copies []typeChange
	for name, size := range child {
		copies = append(copies, typeChange{path: name, bytes: max(0, min(size.bytes, parent[name].bytes)-size.shared)})
	}
	notable, total := notableTypes(copies)
	if total < leastCopiedBytes {
		return nil
	}
	return notable
}
