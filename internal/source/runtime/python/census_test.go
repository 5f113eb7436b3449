package python

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/target"
)

// The places in a made-up interpreter.
const (
	madeTypes, madeMalloc, madePools, madeBytes = 0x10_0000_0000, 0x20_0000_0000, 0x30_0000_0000, 1 << 20
	madeStrings, madeDicts, madeLists           = 600, 60, 4
	// Each list has one large string, in a buffer that is large too.
	madeItemsBytes, madeTextBytes = 1024, 8192
)

type madeHeap struct {
	*sourcetest.Memory
	maps             []model.Mapping
	nextType         uint64
	nextPool         uint64
	str, dict, list  uint64
	lists, listItems []uint64
}

func (h *madeHeap) ReadAt(into []byte, address int64) (int, error) {
	_, _, err := target.ReadSparse(h, into, uint64(address))
	return len(into), err
}

func (h *madeHeap) addType(name string, size, flags uint64) uint64 {
	address := h.nextType
	h.nextType += 512
	h.Put(address, 1, madeTypes, 0, address+typeBytes, size, 0)
	h.Put(address+flagsAt, flags|readyFlag|immutableFlag)
	h.Put(address+baseAt, 0)
	h.Put(address+typeBytes, binary.LittleEndian.Uint64(append([]byte(name), make([]byte, wordSize)...)))
	return address
}

// addBlocks fills pools with blocks that begin with some words, and returns their addresses.
func (h *madeHeap) addBlocks(count int, size uint64, words ...uint64) (blocks []uint64) {
	for ; len(blocks) < count; h.nextPool += largePoolBytes {
		h.SetState(h.nextPool, largePoolBytes, target.Private)
		at := uint64(poolHeaderBytes)
		for ; at+size <= largePoolBytes && len(blocks) < count; at += size {
			h.Put(h.nextPool+at, words...)
			blocks = append(blocks, h.nextPool+at)
		}
		h.Put(h.nextPool, (at-poolHeaderBytes)/size, 0, 0, 0, (size/sizeStep-1)<<32, at|(largePoolBytes-size)<<32)
	}
	return blocks
}

func newMadeHeap() *madeHeap {
	h := &madeHeap{Memory: sourcetest.NewMemory(), nextType: madeTypes, nextPool: madePools}
	for _, start := range []uint64{madeTypes, madeMalloc, madePools} {
		h.maps = append(h.maps, model.Mapping{
			Start: start, Size: madeBytes, Anonymous: madeBytes, Category: model.CategoryAnonymous, Perms: model.PermWrite,
		})
	}
	h.maps[0].Category = model.CategoryCode
	h.addType("type", 900, metatypeFlag|collectedFlag)
	h.str, h.dict, h.list = h.addType("str", 64, 0), h.addType("dict", 48, collectedFlag), h.addType("list", 40, collectedFlag)
	const ascii = compactFlag | asciiFlag | 1<<widthShift
	h.addBlocks(madeStrings, 48, 1, h.str, 3, 0, ascii)
	h.addBlocks(madeDicts, 320, 0, 0, 1, h.dict, 0, 0, 0, 0)
	h.lists = h.addBlocks(madeLists, 64, 0, 0, 1, h.list, 1, 0, madeItemsBytes/wordSize)
	for i, list := range h.lists {
		items := madeMalloc + uint64(i+1)*(64<<10)
		text := items + 2*madeItemsBytes
		h.SetState(items, 2*madeTextBytes, target.Private)
		h.Put(list+gcHeadBytes+listItemsAt, items)
		h.Put(items, text)
		h.Put(text, 1, h.str, madeTextBytes-40-1-wordSize, 0, ascii)
		h.listItems = append(h.listItems, items)
	}
	return h
}

func (h *madeHeap) count(ctx context.Context) (*counts, error) {
	l := &objectLayout{release: release313, typeType: madeTypes, asciiTextAt: 40, wideTextAt: 56}
	return (&census{objectLayout: l, ctx: ctx, memory: h, maps: h.maps}).take()
}

func TestCensus(t *testing.T) {
	all := tally{count: madeStrings + madeLists, bytes: madeStrings*48 + madeLists*madeTextBytes}
	all.inMalloc = madeLists * madeTextBytes
	lessOne := tally{count: all.count - 1, bytes: all.bytes - madeTextBytes, inMalloc: all.inMalloc - madeTextBytes}
	for name, test := range map[string]struct {
		change func(*madeHeap)
		want   tally
		doubt  string
	}{
		"as it is": {change: func(*madeHeap) {}, want: all},
		"two lists share a string": {change: func(h *madeHeap) {
			h.Put(h.listItems[0], h.listItems[1]+2*madeItemsBytes)
		}, want: lessOne},
		"a string has been freed":  {change: func(h *madeHeap) { h.Put(h.listItems[0]+2*madeItemsBytes, 0) }, want: lessOne},
		"a list is on a free list": {change: func(h *madeHeap) { h.Put(h.lists[0]+gcHeadBytes, h.lists[1]) }, want: lessOne},
		"a string is longer than its mapping": {change: func(h *madeHeap) {
			h.Put(h.listItems[0]+2*madeItemsBytes+lengthAt, 1<<40)
		}, want: lessOne},
		"a buffer is in swap": {change: func(h *madeHeap) {
			h.SetState(h.listItems[0], 1, target.Swapped)
		}, want: lessOne, doubt: whySwapped},
		"a pool's count is behind": {change: func(h *madeHeap) { h.Put(madePools, 7) }, want: all, doubt: whyChanged},
		"a list moves to new pages after the survey": {change: func(h *madeHeap) {
			h.OnRead = func(address uint64) {
				if moved := uint64(madeMalloc + madeBytes/2); address == h.nextPool-largePoolBytes {
					h.Put(moved, h.listItems[0]+2*madeItemsBytes)
					h.Put(h.lists[0]+gcHeadBytes+listItemsAt, moved)
				}
			}
		}, want: all, doubt: whyChanged},
		"it forks after the survey": {change: func(h *madeHeap) {
			h.OnRead = func(address uint64) {
				if address == h.nextPool-largePoolBytes {
					h.SetState(madePools, h.nextPool-madePools, target.Shared)
				}
			}
		}, want: all},
	} {
		h := newMadeHeap()
		test.change(h)
		found, err := h.count(t.Context())
		if err != nil || found.rows["str"] == nil {
			t.Fatalf("%s: got %+v, %v", name, found, err)
		}
		if got := *found.rows["str"]; got != test.want || found.doubt != test.doubt || h.Disturbed != nil {
			t.Errorf("%s: got %+v with doubt %q, and disturbed %x; want %+v", name, got, found.doubt, h.Disturbed, test.want)
		}
	}
}

func TestCensusRefusesToGuess(t *testing.T) {
	h := newMadeHeap()
	h.Put(h.dict+flagsAt, 0)
	if found, err := h.count(t.Context()); err != nil || !errors.Is(found.untypable, errNoTypes) || len(found.rows) != 1 {
		t.Errorf("without dictionaries: got %+v, %v", found, err)
	}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := h.count(late); !errors.Is(err, context.Canceled) {
		t.Errorf("out of time: got %v", err)
	}
	h.maps = h.maps[:2]
	if _, err := h.count(t.Context()); !errors.Is(err, errNoPools) {
		t.Errorf("without pools: got %v", err)
	}
}

func TestOffsetsThatDifferAreRefused(t *testing.T) {
	l := &objectLayout{asciiTextAt: 40, wideTextAt: 56}
	words := []uint64{0x030f00f0, 0, 16, 8, 424, 24, 88, 168, 40, 24, 16, 48, 32, 40, 64, 32, 16, 40}
	check := func() error {
		offsets, _ := binary.Append([]byte(offsetsCookie), binary.LittleEndian, words)
		return l.checkPublished(offsets)
	}
	if err := check(); err != nil {
		t.Error(err)
	}
	words[7] += wordSize
	if err := check(); !errors.Is(err, errUnknownObjects) {
		t.Errorf("with moved flags: got %v", err)
	}
}

func TestANameIsOneHarmlessElement(t *testing.T) {
	for name, want := range map[string]string{
		"shop.Größe": "shop.Größe", "a/b\x1b[2J\xff": "a?b?[2J?", "": unnamed, "__link": "'__link'", untyped: "'" + untyped + "'",
		strings.Repeat("x", 1000): strings.Repeat("x", maxNameBytes),
	} {
		if got := asElement(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func FuzzCensus(f *testing.F) {
	seed := newMadeHeap()
	f.Add(seed.Seed(madePools+freeBlockAt, madePools+freeBlockAt), uint8(0), uint8(0))
	f.Add(seed.Seed(seed.list+baseAt, seed.list), uint8(1), uint8(dictKind))
	for k := range uint8(atomKind) {
		f.Add(seed.Seed(seed.lists[0]+gcHeadBytes+listRoomAt, 1<<61), k, k)
	}
	f.Fuzz(func(t *testing.T, input []byte, release, listsKind uint8) {
		h := newMadeHeap()
		h.Scribble(input)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		// The lists are read as objects of any kind, in any release.
		l := &objectLayout{release: release310 + uint64(release%5), typeType: madeTypes, asciiTextAt: 40, wideTextAt: 56}
		c := &census{objectLayout: l, ctx: ctx, memory: h, maps: h.maps}
		if list := c.typeAt(h.list, 0); list != nil {
			list.kind = kind(listsKind) % (atomKind + 1)
		}
		found, err := c.take()
		if ctx.Err() != nil || h.Disturbed != nil {
			t.Fatalf("got %v, and disturbed %x", err, h.Disturbed)
		}
		if err != nil {
			return
		}
		for _, node := range found.describe().Nodes {
			if size := node.Size.OrZero(); size < 0 || size > 2*madeBytes || strings.Count(node.Path, "/") > 2 {
				t.Errorf("%s has %d bytes", node.Path, size)
			}
		}
	})
}
