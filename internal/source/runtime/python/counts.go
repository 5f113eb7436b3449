package python

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	heapPath        = wellknown.Python + "/heap"
	freePath        = wellknown.Python + "/free"
	interpreterPath = wellknown.Python + "/interpreter"
	// otherTypes sums up the types without a row, and untyped the blocks that are no objects and have no known owner.
	otherTypes, untyped = "(other types)", "(untyped blocks)"
	// typeElement marks the element of a path that is a type's name.
	typeElement = 1 << 2

	// The largest types are named, and those of one name then share a row, if it is large enough.
	maxNamedTypes, leastNamedBytes = 2000, 2 << 10
	maxRows, leastRowBytes         = 200, 16 << 10
)

// counts is the result of a census.
type counts struct {
	rows              map[string]*tally
	free, interpreter uint64
	pools             []span
	// doubt says why they are an estimate, and untypable why the rows have no types.
	doubt     string
	untypable error
}

func (c *census) sum() *counts {
	result := &counts{
		rows: map[string]*tally{otherTypes: {}}, free: c.free, interpreter: c.poolCount * poolHeaderBytes,
		pools: c.pools, doubt: c.doubt, untypable: c.untypable,
	}
	types := slices.SortedFunc(maps.Values(c.types.all), func(a, b *objectType) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.address, b.address))
	})
	var all tally
	for i, t := range types {
		name := otherTypes
		if i < maxNamedTypes && t.bytes >= leastNamedBytes && c.untypable == nil {
			name = c.nameOf(t)
		}
		result.rows[name] = cmp.Or(result.rows[name], &tally{})
		result.rows[name].add(t.tally)
		all.add(t.tally)
	}
	for i, name := range result.namesBySize() {
		if row := result.rows[name]; name != otherTypes && (i >= maxRows || row.bytes < leastRowBytes) {
			result.rows[otherTypes].add(*row)
			delete(result.rows, name)
		}
	}

	// Buffers that move during the walk can be charged twice, but not many of them.
	const slackPart = 10
	excess := c.owned.bytes - min(c.owned.bytes, c.bare.bytes)
	excess += all.inMalloc - min(all.inMalloc, c.foreignBytes)
	if excess > all.bytes/slackPart {
		c.err = cmp.Or(c.err, errCorrupt)
	} else if excess > 0 {
		result.doubt = cmp.Or(result.doubt, whyChanged)
	}
	rest := &tally{bytes: c.bare.bytes - min(c.bare.bytes, c.owned.bytes)}
	rest.shared = min(rest.bytes, c.bare.shared-min(c.bare.shared, c.owned.shared))
	if c.untypable != nil {
		rest = &tally{bytes: c.bare.bytes + all.bytes - all.inMalloc - c.owned.bytes}
		clear(result.rows)
	}
	result.rows[untyped] = rest
	return result
}

func (c *counts) namesBySize() []string {
	return slices.SortedFunc(maps.Keys(c.rows), func(a, b string) int {
		return cmp.Or(cmp.Compare(c.rows[b].bytes, c.rows[a].bytes), cmp.Compare(a, b))
	})
}

// describe returns the nodes, of which the first is the heap's root, and the addresses of the pools.
func (c *counts) describe() (result source.Result) {
	var all tally
	for _, row := range c.rows {
		all.add(*row)
	}
	root := model.NewNode(wellknown.Python, model.Amount{}, model.BytesEntry(model.InMallocEntry, all.inMalloc))
	if c.doubt != "" {
		root.Entries = append(root.Entries, model.TextEntry(model.EstimateEntry, c.doubt))
	}
	if c.untypable != nil {
		root.Entries = append(root.Entries, model.TextEntry(model.NoWalkEntry, c.untypable.Error()))
	}
	result.Nodes = []model.Node{
		root, model.NewNode(freePath, model.Known(int64(c.free))),
		model.NewNode(interpreterPath, model.Known(int64(c.interpreter))),
	}
	for _, name := range slices.Sorted(maps.Keys(c.rows)) {
		row := c.rows[name]
		node := model.NewNode(heapPath+"/"+name, model.Known(int64(row.bytes)))
		if name != untyped {
			node.Entries = append(node.Entries, model.NumberEntry(model.CountEntry, model.UnitObjects, int64(row.count)))
		}
		if row.inMalloc > 0 {
			node.Entries = append(node.Entries, model.BytesEntry(model.InMallocEntry, row.inMalloc))
		}
		if row.shared > 0 {
			node.Entries = append(node.Entries, model.BytesEntry(model.SharedEntry, row.shared))
		}
		if name != untyped && name != otherTypes {
			node.PrivateElements = typeElement
		}
		result.Nodes = append(result.Nodes, node)
	}
	for _, run := range c.pools {
		result.Regions = append(result.Regions,
			source.Region{Start: run.start, Size: run.end - run.start, Category: wellknown.Python})
	}
	return result
}
