package ownership

import (
	"iter"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// packedPaths holds paths side by side, each after its length. Sorting reads
// them many times and in no order, and here each read costs one cache miss
// where going through its node costs three.
type packedPaths string

// wordSize is the size of a length, and the unit of keyed.packedAt.
const wordSize = 4

// packPaths copies the paths of the mentions that items stand for, and notes in
// each item where.
func packPaths(mentions []*model.Node, items []keyed) packedPaths {
	size := 0
	for _, item := range items {
		size += len(mentions[item.index].Path) + 2*wordSize
	}
	var packed strings.Builder
	packed.Grow(size)
	var padding [wordSize]byte
	for i, item := range items {
		path := mentions[item.index].Path
		items[i].packedAt = uint32(packed.Len() / wordSize)
		packed.Write([]byte{byte(len(path)), byte(len(path) >> 8), byte(len(path) >> 16), byte(len(path) >> 24)})
		packed.WriteString(path)
		packed.Write(padding[:-len(path)&(wordSize-1)])
	}
	return packedPaths(packed.String())
}

func (p packedPaths) of(item keyed) string {
	rest := p[int(item.packedAt)*wordSize:]
	length := int(rest[0]) | int(rest[1])<<8 | int(rest[2])<<16 | int(rest[3])<<24
	return string(rest[wordSize : wordSize+length])
}

// each yields the path of each of items.
func (p packedPaths) each(items []keyed) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, item := range items {
			if i%batchSize == 0 {
				p.touch(batchAt(items, i))
			}
			if !yield(i, p.of(item)) {
				return
			}
		}
	}
}
