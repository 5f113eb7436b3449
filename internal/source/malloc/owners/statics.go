package owners

import (
	"debug/elf"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target"
)

// leastStaticBytes is the memory from which a mapping is worth a look into a module's file.
const leastStaticBytes = 64 << 10

// Statics finds the static data of one process's modules, and remembers how far each module reaches.
type Statics map[loaded]uint64

type loaded struct {
	file  model.FileID
	start uint64
}

// Find returns the static data that lies in anonymous mappings. The loader maps it right behind a module's file.
func (s Statics) Find(process target.Process, maps []model.Mapping) (found []Static) {
	next := 0
	for path, first := range target.Modules(maps) {
		for next < len(maps) && (maps[next].Start <= first.Start || maps[next].File == first.File) {
			next++
		}
		if next == len(maps) {
			break
		}
		m := &maps[next]
		if m.Category != model.CategoryAnonymous || m.Anonymous+m.Swap < leastStaticBytes {
			continue
		}
		key := loaded{first.File, first.Start}
		if _, known := s[key]; !known {
			s[key] = endOf(process, first)
		}
		if end := min(s[key], m.End()); end > m.Start {
			found = append(found, Static{wire.Span{Start: m.Start, Size: end - m.Start}, path})
		}
	}
	return found
}

// endOf returns the end of a module's last page, or 0.
func endOf(process target.Process, first *model.Mapping) (end uint64) {
	module, err := target.OpenModule(process, first)
	if err != nil {
		return 0
	}
	defer module.Close()
	for _, segment := range module.ELF.Segments() {
		if segment.Kind == elf.PT_LOAD {
			end = max(end, module.Bias+segment.Address+segment.MemorySize)
		}
	}
	return (end + target.PageSize - 1) & -target.PageSize
}
