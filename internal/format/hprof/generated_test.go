package hprof

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	ht "github.com/memcensus/memcensus/internal/format/hprof/hproftest"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// The ids of classes. Objects start at 0x1000.
const (
	objectClass = 0x100 + 8*iota
	stringClass
	referenceClass
	weakClass
	softClass
	arrayClass
	appClass
	moreClasses
)

// newDump starts a dump with the classes that every VM has.
func newDump(version string, idSize int) *ht.Writer {
	w := ht.New(version, idSize)
	for _, class := range []ht.Class{
		{ID: objectClass, Name: "java/lang/Object"},
		{ID: stringClass, Super: objectClass, Name: "java/lang/String", Fields: []ht.Field{ht.Of("coder", ht.Byte), ht.Of("value", ht.Object)}},
		{ID: referenceClass, Super: objectClass, Name: "java/lang/ref/Reference", Size: 12, Fields: []ht.Field{ht.Of("referent", ht.Object)}},
		{ID: weakClass, Super: referenceClass, Name: "java/lang/ref/WeakReference"},
		{ID: softClass, Super: referenceClass, Name: "java/lang/ref/SoftReference"},
		{ID: arrayClass, Super: objectClass, Name: "[Ljava/lang/Object;"},
	} {
		w.Class(class)
	}
	return w
}

func byteValue(b uint64) ht.Value { return ht.Value{Type: ht.Byte, Bits: b} }

// smallDump has a little of everything, in two segments, with its root at the end.
func smallDump(idSize int) []byte {
	w := newDump("1.0.2", idSize)
	w.Instance(0x1000, appClass, ht.Value{Type: ht.Int, Bits: math.MaxUint32}, ht.Value{Type: ht.Double, Bits: math.Float64bits(2.5)}, ht.Ref(0x2000))
	w.Class(ht.Class{
		ID: appClass, Super: objectClass, Name: "app/Holder",
		Fields:  []ht.Field{ht.Of("count", ht.Int), ht.Of("ratio", ht.Double), ht.Of("items", ht.Object)},
		Statics: []ht.Field{{Name: "open", Value: ht.Value{Type: ht.Bool, Bits: 1}}},
	})
	w.ObjectArray(0x2000, arrayClass, 7, 0x3000, 0x3100, 0x3200, 0, 0x4000, 0x4100, 0xDEAD)
	w.EndSegment(0)
	for i, text := range []string{"caf\xe9", "caf\xe9", "\x3d\xd8\x00\xde"} {
		id := 0x3000 + 0x100*uint64(i)
		w.Instance(id, stringClass, byteValue(uint64(i/2)), ht.Ref(id+0x80))
		w.Array(id+0x80, ht.Byte, int64(len(text)), []byte(text))
	}
	w.Instance(0x4000, weakClass, ht.Ref(0x5000))
	w.Instance(0x4100, softClass, ht.Ref(0x5100))
	for id := uint64(0x5000); id <= 0x5200; id += 0x100 {
		w.Array(id, ht.Long, 1, make([]byte, 8))
	}
	w.Root(ht.Unreachable, 0x5200)
	w.Root(ht.Monitor, 0xBEEF)
	w.Root(ht.Monitor, 0x1000)
	return w.Finish()
}

func TestFieldsStringsAndReferencesAreRead(t *testing.T) {
	for _, idSize := range []int{4, 8} {
		h := readHeap(t, smallDump(idSize))
		holder := h.only("app.Holder")
		expect(t, "an int", h.value(holder, ".count"), "-1")
		expect(t, "a double", h.value(holder, ".ratio"), "2.5")
		expect(t, "a static", h.value(h.Class(holder).Object, "static open"), "true")
		expect(t, "Latin-1", h.text(h.object(0x3000)), "café")
		expect(t, "UTF-16", h.text(h.object(0x3200)), "😀")
		expect(t, "path", h.path(h.object(0x5100)), "monitor in use: app.Holder, .items, [5], .referent")
		expect(t, "weak", h.Reach(h.object(0x5000)), heapgraph.Weakly)
		expect(t, "soft", h.Reach(h.object(0x5100)), heapgraph.Softly)
		expect(t, "marked unreachable", h.Reach(h.object(0x5200)), heapgraph.Unreachable)
		expect(t, "an absent element and an absent root", h.Absent, 2)
		expect(t, "partial", h.Partial, false)

		copySize := h.Retained(h.object(0x3100))
		want := heapgraph.Duplicate{Example: h.object(0x3000), Total: heapgraph.Total{Count: 2, Bytes: 2 * copySize}, Wasted: copySize}
		expect(t, "duplicates", fmt.Sprint(h.Duplicates), fmt.Sprint([]heapgraph.Duplicate{want}))
	}
}

func TestOldStringsThatShareAnArrayAreToldApart(t *testing.T) {
	w := ht.New("1.0.1", 4)
	w.Class(ht.Class{ID: stringClass, Name: "java.lang.String", Fields: []ht.Field{
		ht.Of("value", ht.Object), ht.Of("offset", ht.Int), ht.Of("count", ht.Int),
	}})
	w.Array(0x2000, ht.Char, 6, []byte("\x00a\x00b\x00c\x00d\x00a\x00b"))
	for i, offset := range []uint64{0, 2, 4, 5} {
		w.Instance(0x1000+0x100*uint64(i), stringClass, ht.Ref(0x2000), ht.Value{Type: ht.Int, Bits: offset}, ht.Value{Type: ht.Int, Bits: 2})
	}
	h := readHeap(t, w.Finish())
	expect(t, "a substring", h.text(h.object(0x1100)), "cd")
	expect(t, "one that overruns its array", h.text(h.object(0x1300)), "")
	expect(t, "texts with copies", len(h.Duplicates), 1)
	expect(t, "waste, without the shared array", h.Duplicates[0].Wasted, h.Shallow(h.object(0x1200)))
}

func TestLayoutsAreInferredFromAddresses(t *testing.T) {
	fields := [][]ht.Type{{}, {ht.Int}, {ht.Object}, {ht.Object, ht.Object}, {ht.Object, ht.Object, ht.Int}, {ht.Long}}
	for want, sizes := range map[string][]uint64{
		"12-byte headers (arrays 16), 4-byte references":                {16, 16, 16, 24, 24, 24},
		"12-byte headers (arrays 16), 8-byte references":                {16, 16, 24, 32, 32, 24},
		"8-byte headers (arrays 12), 4-byte references":                 {8, 16, 16, 16, 24, 16},
		"16-byte headers (arrays 24), 8-byte references":                {16, 24, 24, 32, 40, 24},
		"12-byte headers (arrays 16), 4-byte references, aligned to 16": {16, 16, 16, 32, 32, 32},
	} {
		w, address := ht.New("1.0.2", 8), uint64(0x8000_0000)
		for i, types := range fields {
			class := ht.Class{ID: 0x1000 * uint64(i+1), Name: fmt.Sprint("C", i)}
			var values []ht.Value
			for _, kind := range types {
				class.Fields, values = append(class.Fields, ht.Of("f", kind)), append(values, ht.Value{Type: kind})
			}
			w.Class(class)
			for range 2 {
				w.Instance(address, class.ID, values...)
				address += sizes[i]
			}
		}
		file := w.Finish()
		h := readHeap(t, file)
		expect(t, "layout", h.Layout, want+"; inferred")
		for i, size := range sizes {
			expect(t, want, h.Shallow(h.instances(fmt.Sprint("C", i))[0]), int64(size))
		}

		const given = " 20, 8, 32 ,4"
		h = analyze(t, readGraph(t, file, heapgraph.Options{Layout: given}))
		expect(t, "a given layout", h.Shallow(h.instances("C2")[0]), 28)
	}
}

func TestNonsenseIsNoLayout(t *testing.T) {
	for _, text := range []string{"", "tight", "12,4", "12,0,16", "12,4,16,0", "-1,4,16", "12,4,16,8,8", "9999,4,16"} {
		if layout, err := ParseLayout(text); err == nil {
			t.Errorf("%q gives %v", text, layout)
		}
	}
}

func TestNamesAreSpelledAsInSource(t *testing.T) {
	for recorded, want := range map[string]string{
		"java/lang/String": "java.lang.String", "[B": "byte[]", "[[J": "long[][]", "[Lp/C$D;": "p.C$D[]", "[LB;": "B[]",
		"byte[]": "byte[]", "p/\xed\xa0\xbd\xed\xb8\x80": "p.😀", "a\xc0\x80b": "a\x00b",
	} {
		expect(t, recorded, sourceName(DecodeName([]byte(recorded))), want)
	}
}

func TestIndexFindsIDsHoweverTheyAreSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, next := range map[string]func(i uint64) uint64{
		"ascending":  func(i uint64) uint64 { return 0x7_0000_0000 + 24*i },
		"descending": func(i uint64) uint64 { return math.MaxUint64 - 2*i },
		"scattered":  func(uint64) uint64 { return random.Uint64() &^ 1 },
		"clustered":  func(i uint64) uint64 { return i%3<<27 + i%2<<40 + 2*i },
	} {
		var ids heapgraph.Column
		for i := range uint64(5000) {
			ids.Append(next(i))
		}
		index := newIndex(&ids)
		for n := range ids.Len() {
			if id := ids.At(n); index.find(id) != heapgraph.NodeID(n) || index.find(id^1) != heapgraph.None {
				t.Fatalf("%s: object %d or its neighbour is found wrongly", name, n)
			}
		}
	}
}
