package hotspot

import (
	"maps"
	"testing"
)

func TestFieldStreamSkipsOptionalNumbers(t *testing.T) {
	// Each byte is 1 more than its value. The first field is initialized and generic, and the second has a long offset.
	stream := []byte{3, 2, 11, 1, 113, 9, 6, 50, 51, 12, 1, 193, 3, 9, 1, 13, 1, 17, 1, 3}
	got := map[uint64]uint64{}
	decodeFieldStream(stream, func(name, offset uint64) { got[name] = offset })
	if want := map[uint64]uint64{10: 112, 11: 192 + 2<<6}; !maps.Equal(got, want) {
		t.Errorf("the offsets are %v, want %v", got, want)
	}
}

func FuzzFields(f *testing.F) {
	f.Add([]byte{255, 255, 255, 255, 255, 1, 11, 1, 113, 9, 6, 50, 51})
	f.Fuzz(func(t *testing.T, data []byte) {
		count := 0
		decodeFieldStream(data, func(_, _ uint64) { count++ })
		decodeFieldArray(data, func(_, _ uint64) { count++ })
		if count > len(data) {
			t.Errorf("%d bytes gave %d fields", len(data), count)
		}
	})
}
