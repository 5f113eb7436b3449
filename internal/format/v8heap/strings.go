package v8heap

import "github.com/memcensus/memcensus/internal/heapgraph"

const (
	chunkBits = 20
	chunkSize = 1 << chunkBits
)

// stringTable keeps millions of strings in large chunks, with no pointer for each.
type stringTable struct {
	chunks [][]byte
	spans  heapgraph.Column // chunk, offset and length, in chunkBits each
	// fromFile counts the file's own strings. Names that we make up come after them.
	fromFile uint32
}

func (t *stringTable) len() uint32 { return uint32(t.spans.Len()) }

func (t *stringTable) add(text []byte) uint32 {
	if last := len(t.chunks) - 1; last < 0 || len(t.chunks[last])+len(text) >= chunkSize {
		t.chunks = append(t.chunks, make([]byte, 0, min(len(t.chunks), 1)*chunkSize))
	}
	last := len(t.chunks) - 1
	t.spans.Append(uint64(last)<<(2*chunkBits) | uint64(len(t.chunks[last]))<<chunkBits | uint64(len(text)))
	t.chunks[last] = append(t.chunks[last], text...)
	return t.len() - 1
}

// at returns a string, or nil for one that a cut file lacks.
func (t *stringTable) at(index uint32) []byte {
	if index >= t.len() {
		return nil
	}
	span := t.spans.At(int(index))
	return t.chunks[span>>(2*chunkBits)][span>>chunkBits%chunkSize:][:span%chunkSize]
}
