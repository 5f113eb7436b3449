package chrometrace

import (
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

// heapNames says what the ids in one process's heaps_v2 mean. Each dump adds to them.
type heapNames struct {
	entries map[heapID]heapEntry
	stacks  map[int64]*model.Stack // made when they are first loaded
}

// heapID is an id in one of the tables "nodes", "types" and "strings".
type heapID struct {
	table string
	id    int64
}

type heapEntry struct {
	parent, name int64
	hasParent    bool
	text         string
}

var heapTables = []string{"nodes", "types", "strings"}

// noteHeapNames returns the names that hold for a profile. If it gives an id a new
// meaning, the earlier profiles keep the old one.
func (r *reader) noteHeapNames(pid int, profile []byte) *heapNames {
	names, isOwn := r.heaps[pid], false
	if names == nil {
		names, isOwn = &heapNames{entries: map[heapID]heapEntry{}}, true
	}
	c := &cursor{data: profile}
	readTable := func(name []byte) {
		table := slices.Index(heapTables, string(name))
		c.elements(func() {
			id, entry := readHeapEntry(c)
			if table < 0 {
				return
			}
			key := heapID{heapTables[table], id}
			if old, known := names.entries[key]; known && old != entry && !isOwn {
				names, isOwn = &heapNames{entries: maps.Clone(names.entries)}, true
			}
			names.entries[key] = entry
		})
	}
	c.members(func(name []byte) {
		if string(name) == "maps" {
			c.members(readTable)
		}
	})
	r.heaps[pid] = names
	return names
}

func readHeapEntry(c *cursor) (id int64, entry heapEntry) {
	c.members(func(name []byte) {
		switch string(name) {
		case "id":
			id = c.integer()
		case "parent":
			entry.parent, entry.hasParent = c.integer(), true
		case "name_sid":
			entry.name = c.integer()
		case "string":
			entry.text = string(c.text())
		}
	})
	return id, entry
}

func (n *heapNames) name(table string, id int64) string {
	entry, known := n.entries[heapID{table, id}]
	if !known {
		return ""
	}
	return n.entries[heapID{"strings", entry.name}].text
}

func (n *heapNames) stack(leaf int64, table *trace.Stacks) *model.Stack {
	if stack := n.stacks[leaf]; stack != nil {
		return stack
	}
	var frames []*model.Frame
	whole := false
	for id := leaf; !whole && len(frames) < trace.MaxDepth; {
		entry, known := n.entries[heapID{"nodes", id}]
		if !known {
			break
		}
		// A frame that was not symbolized is "pc:" and its address.
		name := n.name("nodes", id)
		digits, isAddress := strings.CutPrefix(name, "pc:")
		if address, ok := parseHex([]byte(digits)); ok && isAddress {
			frames = append(frames, table.Frame(nil, address, model.Line{}))
		} else {
			frames = append(frames, table.Frame(nil, 0, model.Line{Function: name}))
		}
		id, whole = entry.parent, !entry.hasParent
	}
	slices.Reverse(frames)
	if n.stacks == nil {
		n.stacks = map[int64]*model.Stack{}
	}
	n.stacks[leaf] = table.Stack(frames, !whole)
	return n.stacks[leaf]
}

func (d *decoder) heaps() {
	d.members(func(name []byte) {
		if string(name) == "allocators" {
			d.members(func(heap []byte) { d.heap(string(heap)) })
		}
	})
}

// heap takes the live allocations of one allocator, which come as parallel arrays.
func (d *decoder) heap(heap string) {
	columns := map[string][]int64{}
	d.members(func(name []byte) {
		var column []int64
		d.elements(func() { column = append(column, d.integer()) })
		columns[string(name)] = column
	})
	nodes, types, sizes, counts := columns["nodes"], columns["types"], columns["sizes"], columns["counts"]
	if len(sizes) != len(nodes) {
		d.process.Flag(trace.DamagedRecord)
	}
	for i := range min(len(nodes), len(sizes)) {
		sample := model.Sample{Stack: d.names.stack(nodes[i], d.stacks), AllocatedBytes: d.process.Bytes(uint64(sizes[i]), 1)}
		if i < len(counts) {
			sample.AllocatedCount = counts[i]
		}
		if i < len(types) && d.names.name("types", types[i]) != "[unknown]" {
			sample.Class = d.names.name("types", types[i])
		}
		d.process.AddSample(heap, sample)
	}
}
