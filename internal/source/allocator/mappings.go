package allocator

import (
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// Mappings are a process's mappings, in the order of their addresses.
type Mappings []model.Mapping

// Resident returns the anonymous memory, resident or swapped, in the mappings of a category.
func (maps Mappings) Resident(category string) (bytes int64) {
	for i := range maps {
		if maps[i].Category == category {
			bytes += maps[i].Anonymous + maps[i].Swap
		}
	}
	return bytes
}

// Unclaimed returns the memory that could be any allocator's.
func (maps Mappings) Unclaimed() int64 {
	return maps.Resident(model.CategoryMalloc) + maps.Resident(model.CategoryAnonymous)
}

// WritableBytes returns the size of all writable mappings, which bounds that of a heap.
func (maps Mappings) WritableBytes() (bytes uint64) {
	for i := range maps {
		if maps[i].Perms&model.PermWrite != 0 {
			bytes += maps[i].Size
		}
	}
	return bytes
}

// sharesAny reports whether another process maps a page of the mappings that s touches.
func (maps Mappings) sharesAny(s Span) bool {
	first := sort.Search(len(maps), func(i int) bool { return maps[i].End() > s.Start })
	for i := first; i < len(maps) && maps[i].Start < s.End; i++ {
		if maps[i].SharedClean+maps[i].SharedDirty > 0 {
			return true
		}
	}
	return false
}

// otherAllocator names the library that takes the place of glibc's malloc, if one is loaded.
func (maps Mappings) otherAllocator() string {
	for i := range maps {
		for _, other := range wellknown.Allocators {
			if maps[i].Category == model.CategoryCode &&
				strings.Contains(maps[i].Path, other.Library) {
				return other.Name
			}
		}
	}
	return ""
}

// HoldsAnonymous reports whether an address lies in writable memory that belongs to no file.
func (maps Mappings) HoldsAnonymous(address uint64) bool {
	m := target.MappingAt(maps, address)
	return m != nil && m.File.Inode == 0 && m.Perms&model.PermWrite != 0
}
