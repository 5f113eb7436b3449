package wire

import (
	"errors"
	"slices"
	"testing"
	"time"
	"unsafe"
)

const testSlots = 16

// writer plays the shim.
type writer struct{ *Arena }

func newWriter() writer {
	words := make([]uint64, (HeaderBytes+testSlots*SlotBytes)/8)
	return writer{NewArena(unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words)))}
}

func (w writer) reserve() uint64 { return w.header.head.Add(1) - 1 }

func (w writer) commit(position uint64, kind Kind, words ...uint64) {
	s := w.slot(position)
	copy(s.words[:], words)
	s.header.Store((position/testSlots+1)&0xff | uint64(kind)<<8 | 7<<16 | FirstProcess<<40)
}

func (w writer) free(address uint64) { w.commit(w.reserve(), Free, address) }

func (w writer) expect(t *testing.T, now time.Time, want ...uint64) {
	t.Helper()
	var got []uint64
	_, err := w.Read(now, func(events []Event) {
		for _, event := range events {
			got = append(got, event.Address)
		}
	})
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("read %v, %v; want %v", got, err, want)
	}
}

func TestEventsSurviveManyLaps(t *testing.T) {
	w := newWriter()
	for i := range uint64(300 * testSlots) {
		w.free(i)
		w.expect(t, time.Now(), i)
	}
}

func TestPayloadMayWrapAround(t *testing.T) {
	w := newWriter()
	for i := range uint64(testSlots - 2) {
		w.free(i)
		w.expect(t, time.Now(), i)
	}
	first := w.reserve()
	w.commit(w.reserve(), payload, 0x6161616161616161, 0x6262626262626262, 0x6363636363636363)
	w.commit(w.reserve(), payload, 0x6464646464646464)
	w.commit(first, ThreadName, 0, 26)
	var got []string
	if _, err := w.Read(time.Now(), func(events []Event) { got = append(got, string(events[0].Payload)) }); err != nil {
		t.Fatal(err)
	}
	if want := []string{"aaaaaaaabbbbbbbbccccccccdd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStoppedWriterHoldsNobodyUp(t *testing.T) {
	w, now := newWriter(), time.Now()
	stopped := w.reserve()
	w.free(2)
	w.expect(t, now, 2)
	w.expect(t, now.Add(time.Hour))
	w.commit(stopped, Free, 1)
	w.free(3)
	w.expect(t, now.Add(time.Hour), 1, 3)
	if lost := w.TakeAbandoned(); lost != 0 {
		t.Errorf("%d slots were given up", lost)
	}
}

func TestKilledWritersSlotIsGivenUpWhenItIsInTheWay(t *testing.T) {
	w, now := newWriter(), time.Now()
	w.reserve()
	var want []uint64
	for i := range uint64(testSlots - 1) {
		w.free(i)
		want = append(want, i)
	}
	w.expect(t, now, want...)
	if tail := w.header.tail.Load(); tail != 0 {
		t.Fatalf("the slot was given away at once: tail is %d", tail)
	}
	w.expect(t, now.Add(2*holeTimeout))
	if tail, lost := w.header.tail.Load(), w.TakeAbandoned(); tail != testSlots || lost != 1 {
		t.Errorf("tail is %d and %d slots were given up, want %d and 1", tail, lost, testSlots)
	}
}

func TestSlotThatItsWriterGaveUpIsNotWaitedFor(t *testing.T) {
	w, now := newWriter(), time.Now()
	w.header.abandonedUntil.Store(w.reserve() + 1)
	var want []uint64
	for i := range uint64(testSlots - 1) {
		w.free(i)
		want = append(want, i)
	}
	w.expect(t, now, want...)
	w.expect(t, now)
	if tail, lost := w.header.tail.Load(), w.TakeAbandoned(); tail != testSlots || lost != 1 {
		t.Errorf("tail is %d and %d slots were given up, want %d and 1", tail, lost, testSlots)
	}
}

func TestImpossibleContentIsRefused(t *testing.T) {
	for name, scribble := range map[string]func(writer){
		"head far ahead":  func(w writer) { w.header.head.Store(1 << 40) },
		"head behind":     func(w writer) { w.header.head.Store(1<<64 - 1) },
		"unknown kind":    func(w writer) { w.commit(w.reserve(), 200) },
		"endless payload": func(w writer) { w.commit(w.reserve(), Stack, 0, 1<<62) },
	} {
		w := newWriter()
		scribble(w)
		if _, err := w.Read(time.Now(), func([]Event) {}); !errors.Is(err, ErrScribbled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(append(make([]byte, 88), "/bin/sh\x00/\x00sh\x00"...))
	f.Fuzz(func(t *testing.T, message []byte) {
		if hello, err := ParseHello(message); err == nil && len(hello.Token) != TokenBytes {
			t.Errorf("token of %d bytes", len(hello.Token))
		}
		if module, ok := ParseModule(message); ok && module.End() <= module.Start {
			t.Errorf("empty module %+v", module)
		}
	})
}
