package node

import (
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// pageAlignment is that of every page of V8's heap.
const pageAlignment = 256 << 10

// pages are V8's part of a Node process's mappings.
type pages struct {
	regions []source.Region
	// heap and code are resident or swapped. They leave out WebAssembly's memory and V8's tables.
	heap, code int64
}

// isV8 reports whether a mapping is V8's. V8 marks all that it maps with MADV_DONTFORK, so that
// Node can spawn quickly. Neither Node itself nor an allocator does that.
func isV8(m *model.Mapping) bool {
	return m.DontFork && m.Perms&model.PermShared == 0 && (m.Path == "" || strings.HasPrefix(m.Path, "[anon:"))
}

func findPages(maps []model.Mapping) (found pages) {
	for i := range maps {
		m := &maps[i]
		if !isV8(m) {
			continue
		}
		// One region for each run of them, whatever the holes: a heap has thousands of pages.
		if last := len(found.regions) - 1; i > 0 && isV8(&maps[i-1]) {
			found.regions[last].Size = m.End() - found.regions[last].Start
		} else {
			found.regions = append(found.regions, source.Region{Start: m.Start, Size: m.Size, Category: wellknown.V8})
		}
		// What can grow has room reserved behind it, which a page of the heap has not.
		canGrow := i+1 < len(maps) && maps[i+1].Start == m.End() && maps[i+1].Perms == 0 && isV8(&maps[i+1])
		switch bytes := m.AnonymousPSS() + m.Swap; {
		case m.Perms&model.PermExec != 0:
			found.code += bytes
		case m.Start%pageAlignment == 0 && !canGrow:
			found.heap += bytes
		}
	}
	return found
}
