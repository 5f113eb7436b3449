package glibc

import (
	"cmp"
	"path"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// mappings are a process's mappings, in the order of their addresses.
type mappings []model.Mapping

// volume is what the mappings alone tell of malloc's memory.
type volume struct {
	// inArenas is resident in the mappings that are known to be malloc's.
	inArenas int64
	// anonymous is resident in those that could be anyone's.
	anonymous int64
}

func (maps mappings) volume() (v volume) {
	for i := range maps {
		switch m := &maps[i]; m.Category {
		case model.CategoryMalloc:
			v.inArenas += m.Anonymous + m.Swap
		case model.CategoryAnonymous:
			v.anonymous += m.Anonymous + m.Swap
		}
	}
	return v
}

func (maps mappings) writableBytes() (bytes uint64) {
	for i := range maps {
		if maps[i].Perms&model.PermWrite != 0 {
			bytes += maps[i].Size
		}
	}
	return bytes
}

// sharesAny reports whether another process maps a page of the mappings that s
// touches.
func (maps mappings) sharesAny(s span) bool {
	first := sort.Search(len(maps), func(i int) bool { return maps[i].End() > s.start })
	for i := first; i < len(maps) && maps[i].Start < s.end; i++ {
		if maps[i].SharedClean+maps[i].SharedDirty > 0 {
			return true
		}
	}
	return false
}

// brkHeap returns the addresses that brk has given. After a fork they can be in
// several mappings.
func (maps mappings) brkHeap() (s span) {
	for i := range maps {
		if maps[i].Path == "[heap]" {
			s = span{cmp.Or(s.start, maps[i].Start), maps[i].End()}
		}
	}
	return s
}

// allocatorData returns the mappings that may hold malloc's variables: the data of
// libc or, in a static program that has a brk heap, the program's own.
func (maps mappings) allocatorData() (data []span) {
	var program []span
	for i := range maps {
		m := &maps[i]
		if m.Perms != model.PermRead|model.PermWrite {
			continue
		}
		// The name decides, since on a tmpfs libc has the category of shared memory.
		if name := path.Base(m.Path); strings.HasPrefix(name, "libc.so.6") || strings.HasPrefix(name, "libc-2.") {
			data = append(data, span{m.Start, m.End()})
		} else if program == nil && m.Category == model.CategoryCode {
			program = []span{{m.Start, m.End()}}
		}
	}
	if data == nil && maps.brkHeap() != (span{}) {
		return program
	}
	return data
}

// otherAllocator names the library that takes the place of glibc's malloc, if one is loaded.
func (maps mappings) otherAllocator() string {
	for i := range maps {
		for _, other := range wellknown.Allocators {
			if maps[i].Category == model.CategoryCode && other.Library != "" &&
				strings.Contains(maps[i].Path, other.Library) {
				return other.Name
			}
		}
	}
	return ""
}
