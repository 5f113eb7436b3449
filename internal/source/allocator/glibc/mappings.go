package glibc

import (
	"cmp"
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// mappings are a process's mappings, in the order of their addresses.
type mappings []model.Mapping

// brkHeap returns the addresses that brk has given. After a fork they can be in
// several mappings.
func (maps mappings) brkHeap() (s span) {
	for i := range maps {
		if maps[i].Path == "[heap]" {
			s = span{Start: cmp.Or(s.Start, maps[i].Start), End: maps[i].End()}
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
			data = append(data, span{Start: m.Start, End: m.End()})
		} else if program == nil && m.Category == model.CategoryCode {
			program = []span{{Start: m.Start, End: m.End()}}
		}
	}
	if data == nil && maps.brkHeap() != (span{}) {
		return program
	}
	return data
}
