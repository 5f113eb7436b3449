package hprof

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	ht "github.com/memcensus/memcensus/internal/format/hprof/hproftest"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// hollowFile has a stretch of zeros in the middle, which takes no memory.
type hollowFile struct {
	head, tail []byte
	zeros      int64
}

func (f hollowFile) size() int64 { return int64(len(f.head)+len(f.tail)) + f.zeros }

func (f hollowFile) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	copy(p, f.head[min(offset, int64(len(f.head))):])
	if ahead := int64(len(f.head)) + f.zeros - offset; ahead <= 0 {
		copy(p, f.tail[-ahead:])
	} else if ahead < int64(len(p)) {
		copy(p[ahead:], f.tail)
	}
	return len(p), nil
}

func TestRecordsAndArraysOverTwoGiB(t *testing.T) {
	for name, c := range map[string]struct {
		element      ht.Type
		length, size int64
		excess       int64 // of the declared length
	}{
		"objects":                     {ht.Object, 1 << 28, 16 + 1<<30, 0},
		"longs":                       {ht.Long, 1 << 28, 16 + 1<<31, 0},
		"declared one byte short":     {ht.Double, 350_000_000, 16 + 2_800_000_000, -1},
		"too long for a length field": {ht.Long, 1 << 30, 16 + 1<<33, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDump("1.0.2", 8)
			if c.element == ht.Object {
				w.ObjectArray(0x1000, arrayClass, c.length, 0x2000)
			} else {
				w.Array(0x1000, c.element, c.length, make([]byte, 8))
			}
			file := hollowFile{zeros: 8 * (c.length - 1)}
			w.EndSegment(file.zeros + c.excess)
			file.head, w.File = w.File, nil
			w.Instance(0x2000, weakClass, ht.Ref(0))
			w.ObjectArray(0x3000, arrayClass, 2, 0x1000, 0x2000)
			w.Root(ht.Monitor, 0x3000)
			file.tail = w.Finish()

			graph, err := Read(file, file.size(), heapgraph.Options{MemoryLimit: 1 << 20, Layout: "compressed"})
			if err != nil {
				t.Fatal(err)
			}
			h := analyze(t, graph)
			expect(t, "partial", h.Partial, false)
			expect(t, "size", h.Shallow(h.object(0x1000)), c.size)
			expect(t, "retained", h.Retained(h.object(0x3000)), c.size+16+24)
		})
	}
}

// threeSegments lets a test end the second segment in its own way.
func threeSegments(idSize int, endSecond func(*ht.Writer)) []byte {
	w := newDump("1.0.2", idSize)
	w.EndSegment(0)
	w.Root(ht.StickyClass, appClass)
	w.ObjectArray(0x1000, arrayClass, 1, 0x2000)
	w.Class(ht.Class{ID: appClass, Name: "App", Statics: []ht.Field{{Name: "all", Value: ht.Ref(0x1000)}}})
	endSecond(w)
	w.Array(0x2000, ht.Byte, 3, []byte("abc"))
	return w.Finish()
}

func TestWrongSegmentLengthsLoseNothing(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(*ht.Writer)
		warning string
	}{
		"an unfinished segment of length 0": {func(w *ht.Writer) { w.EndSegment(-int64(len(w.Heap))) }, "has the length 0"},
		"a class that overruns its segment": {func(w *ht.Writer) { w.EndSegment(-10) }, "runs 10 bytes past"},
		"records after the overrun": {func(w *ht.Writer) {
			w.Root(ht.Monitor, 0x1000)
			w.EndSegment(-12)
		}, "past the end"},
		"an empty segment": {func(w *ht.Writer) {
			w.EndSegment(0)
			w.EndSegment(0)
			w.Class(ht.Class{ID: moreClasses, Name: "Late"})
		}, ""},
		"an unknown top-level record": {func(w *ht.Writer) {
			w.EndSegment(0)
			w.Record(0x77, 2, []byte{1, 2})
		}, ""},
	} {
		for _, idSize := range []int{4, 8} {
			h := readHeap(t, threeSegments(idSize, c.end))
			expect(t, name+": partial", h.Partial, false)
			expect(t, name+": warns", h.warns(c.warning), c.warning != "")
			expect(t, name+": reach", h.Reach(h.object(0x2000)), heapgraph.Strongly)
			expect(t, name+": text", h.text(h.object(0x2000)), "abc")
		}
	}
}

func TestDamageCostsOnlyTheRestOfItsSegment(t *testing.T) {
	for name, damage := range map[string]func(*ht.Writer){
		"an unknown record":        func(w *ht.Writer) { w.Heap = append(w.Heap, 0x77, 1, 2, 3) },
		"an unknown element type":  func(w *ht.Writer) { w.Array(0x3000, 99, 1, []byte{1}) },
		"a length beyond the file": func(w *ht.Writer) { w.Array(0x3000, ht.Long, 1<<30, []byte{1}) },
	} {
		h := readHeap(t, threeSegments(8, func(w *ht.Writer) {
			damage(w)
			w.EndSegment(0)
		}))
		expect(t, name+": partial", h.Partial && h.warns("damaged or unknown"), true)
		expect(t, name+": path", h.path(h.object(0x2000)), "system class: class App, static all, [0]")
	}
}

func TestAFileCutAnywhereGivesWhatIsIntact(t *testing.T) {
	whole, objects := smallDump(8), 0
	for size := range whole {
		graph, err := Read(bytes.NewReader(whole[:size]), int64(size), heapgraph.Options{})
		if err != nil {
			if objects > 0 {
				t.Fatalf("cut at %d: %v", size, err)
			}
			continue
		}
		h := analyze(t, graph)
		if !h.Partial || !h.warns("is cut") || h.Len() < objects || h.TotalWithReach(heapgraph.Unreachable).Count > 0 {
			t.Fatalf("cut at %d: %d objects, with the warnings %q", size, h.Len(), h.Warnings)
		}
		objects = h.Len()
	}
	expect(t, "objects without the last byte", objects, readHeap(t, whole).Len())
}

func TestOnlyTheFirstOfSeveralDumpsIsRead(t *testing.T) {
	w := newDump("1.0.2", 8)
	w.Finish()
	w.Array(0x1000, ht.Byte, 0, nil)
	h := readHeap(t, w.Finish())
	expect(t, "the second dump's object", h.Find(0x1000), heapgraph.None)
	expect(t, "warns", h.warns("more than one heap dump"), true)
}

func TestAnInstanceWithoutItsClassIsStillCounted(t *testing.T) {
	w := newDump("1.0.2", 8)
	w.Instance(0x1000, 0xABC0, ht.Ref(0), ht.Ref(0))
	w.Instance(0x2000, stringClass) // shorter than its class says
	h := analyze(t, readGraph(t, w.Finish(), heapgraph.Options{Layout: "compressed"}))
	expect(t, "size", h.Shallow(h.only("(unknown class 0xabc0)")), 32)
	expect(t, "values", len(h.Details.Values(h.object(0x2000))), 0)
}

func TestRefusalsNameTheCause(t *testing.T) {
	circle := ht.New("1.0.2", 8)
	circle.Class(ht.Class{ID: 8, Super: 16, Name: "A"})
	circle.Class(ht.Class{ID: 16, Super: 8, Name: "B"})
	for want, file := range map[string][]byte{
		"not an HPROF":           []byte("hello"),
		"ends inside its header": []byte("JAVA PROFILE 1.0.2\x00\x00"),
		`version "1.0.9"`:        ht.New("1.0.9", 8).File,
		"ids of 5 bytes":         ht.New("1.0.2", 5).File,
		"holds no heap":          ht.New("1.0.1", 4).File,
		"form a circle":          circle.Finish(),
	} {
		if _, err := Read(bytes.NewReader(file), int64(len(file)), heapgraph.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

// endlessFile repeats a record after its head.
type endlessFile struct {
	head, record []byte
	furthest     *int64
}

func (f endlessFile) ReadAt(p []byte, offset int64) (int, error) {
	for i := range p {
		if at := offset + int64(i); at < int64(len(f.head)) {
			p[i] = f.head[at]
		} else {
			p[i] = f.record[(at-int64(len(f.head)))%int64(len(f.record))]
		}
	}
	*f.furthest = offset
	return len(p), nil
}

func TestADumpThatIsTooLargeIsRefusedEarly(t *testing.T) {
	const size = 124 << 30
	w := ht.New("1.0.2", 8)
	w.EndSegment(0)
	w.Instance(0x1000, objectClass)
	file := endlessFile{w.File, w.Heap, new(int64)}
	_, err := Read(file, size, heapgraph.Options{MemoryLimit: 1 << 20})
	tooLarge, ok := errors.AsType[*heapgraph.TooLargeError](err)
	if !ok || tooLarge.Objects < 5e9 || tooLarge.Objects > 6e9 || !strings.Contains(err.Error(), "64-bit indexes") {
		t.Errorf("got %v", err)
	}
	if *file.furthest > size/1000 {
		t.Errorf("%d bytes were read first", *file.furthest)
	}
}

func TestTooManyReferencesAreRefused(t *testing.T) {
	w := newDump("1.0.2", 4)
	w.ObjectArray(0x1000, arrayClass, 200_000, slices.Repeat([]uint64{0x1000}, 200_000)...)
	file := w.Finish()
	_, err := Read(bytes.NewReader(file), int64(len(file)), heapgraph.Options{MemoryLimit: 1 << 20})
	if err == nil || !strings.Contains(err.Error(), "needs about 2 MiB") {
		t.Errorf("got %v", err)
	}
}

type failingFile struct{}

func (failingFile) ReadAt([]byte, int64) (int, error) { return 0, io.ErrClosedPipe }

func TestAFailedReadIsNotTakenForACut(t *testing.T) {
	if _, err := Read(failingFile{}, 1000, heapgraph.Options{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range [][]byte{smallDump(4), smallDump(8), artDump(), threeSegments(4, func(w *ht.Writer) { w.EndSegment(-10) })} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		graph, err := Read(bytes.NewReader(file), int64(len(file)), heapgraph.Options{})
		if err != nil {
			return
		}
		h := analyze(t, graph)
		var bytes int64
		for n := range h.Nodes() {
			bytes += h.Shallow(n)
			_, _, _ = h.path(n), h.text(n), h.Details.Values(n)
		}
		_, _ = h.Retainers(), h.Leaks()
		expect(t, "bytes in the tree", h.Total().Bytes, bytes)
	})
}
