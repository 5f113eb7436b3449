package python

import (
	"context"
	"encoding/binary"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// Python keeps small objects in pools of one size each, which it seldom gives back. A pool
// is aligned to its size, and begins with a header.
const (
	smallPoolBytes    = 4 << 10 // until 3.9
	largePoolBytes    = 16 << 10
	poolHeaderBytes   = 48
	sizeStep          = 16
	sizeClasses       = 32
	largestSmallBlock = sizeClasses * sizeStep
)

// The offsets in a pool's header.
const countAt, freeBlockAt, classAt, nextAt, lastAt = 0, 8, 36, 40, 44

// parsePool returns the size of the pool that a header describes, or 0, and the bytes in use.
func parsePool(header []byte) (size, used uint64) {
	field := func(at int) uint64 { return uint64(binary.LittleEndian.Uint32(header[at:])) }
	block := (field(classAt) + 1) * sizeStep
	size, used = field(lastAt)+block, field(countAt)*block
	if field(classAt) >= sizeClasses || size != smallPoolBytes && size != largePoolBytes ||
		used > field(nextAt) || field(nextAt) > size+block {
		return 0, 0
	}
	return size, used
}

// blockSizeOf returns the size of the blocks of the large pool at an address, or 0 if the header is not one's.
func blockSizeOf(header []byte, address uint64) uint64 {
	size, _ := parsePool(header)
	free := wordAt(header, freeBlockAt)
	if size != largePoolBytes || address%size != 0 || free != 0 && free-address >= size {
		return 0
	}
	return (uint64(header[classAt]) + 1) * sizeStep
}

// measurePools returns the bytes of all small objects. It is unknown if time ran out, or a part is in swap.
func measurePools(ctx context.Context, memory target.Memory, maps []model.Mapping) model.Amount {
	const batchPages = 512
	var total uint64
	header, buffer := make([]byte, poolHeaderBytes), make([]target.PageState, batchPages)
	for i := range maps {
		m := &maps[i]
		if m.Category != model.CategoryAnonymous || m.Anonymous+m.Swap == 0 {
			continue
		}
		for start, next := m.Start, m.Start; start < m.End(); start += batchPages * target.PageSize {
			pages := buffer[:min(batchPages, (m.End()-start)/target.PageSize)]
			if m.Swap > 0 || ctx.Err() != nil || memory.PageStates(start, pages) != nil {
				return model.Amount{}
			}
			for end := start + uint64(len(pages))*target.PageSize; next < end; {
				var size, used uint64
				// A page that has been unmapped since holds no pool.
				if pages[(next-start)/target.PageSize].IsResident() && memory.ReadResident(header, next, target.Shared) == nil {
					size, used = parsePool(header)
				}
				total, next = total+used, next+max(size, smallPoolBytes)
			}
		}
	}
	return model.Known(int64(total))
}
