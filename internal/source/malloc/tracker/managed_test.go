package tracker

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

func TestAKeyStandsForItsFunctionsHoweverOftenTheyAreSent(t *testing.T) {
	const key, unknown, stack = 1<<63 | 5, 1<<63 | 6, 7
	heap := New(0).NewHeap("main")
	// Two threads send the key at once, and a third has lost the start of it.
	for _, depth := range []uint64{1, 0, 0, 1, 1, 3} {
		name := []string{"inner\x00a.js", "\x00file:///srv/b.js", "", "stray"}[depth]
		heap.Apply(&wire.Event{Kind: wire.Frame, Address: depth<<32 | 12, Stack: key, Payload: []byte(name)})
	}
	frames := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, key), unknown)
	heap.Apply(&wire.Event{Kind: wire.Stack, Stack: stack, Payload: frames})
	heap.Apply(&wire.Event{Kind: wire.Allocate, Address: 16, Size: 100, Stack: stack})

	got := heap.Now().Profiles()[0].Samples[0].Stack.Names()
	if want := []string{"[generated code]", "(anonymous at b.js:12)", "inner"}; !slices.Equal(got, want) {
		t.Errorf("the stack is %q, want %q", got, want)
	}
}
