package tracker

import "testing"

func TestWithoutAMapFewGeneratedAddressesAreKept(t *testing.T) {
	tracker, hasMap := New(0), false
	code := generatedCode{hasMap: func() bool { return hasMap }}
	for call := range uint64(4 * framesWithoutMap) {
		code.index(tracker.stacks, call+1)
	}
	if kept := tracker.stacks.Locations(); kept > framesWithoutMap || code.index(tracker.stacks, 1<<40) != 0 {
		t.Errorf("%d addresses are kept, or one more", kept)
	}
	hasMap = true
	if code.index(tracker.stacks, 1<<40) == 0 {
		t.Error("with a map, an address is dropped")
	}
}
