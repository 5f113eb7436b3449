package v8heap

import (
	"bytes"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

func pageFile() []byte {
	d, _ := pageDraft()
	return d.file()
}

func replaced(old, with string) []byte {
	return bytes.Replace(pageFile(), []byte(old), []byte(with), 1)
}

func TestTheSameJSONWrittenOtherwiseGivesTheSameHeap(t *testing.T) {
	var members map[string]any
	if err := json.Unmarshal(pageFile(), &members); err != nil {
		t.Fatal(err)
	}
	sortedAndIndented, _ := json.MarshalIndent(members, "\r", "\t")
	want := describe(analyze(t, pageFile()))
	for name, file := range map[string][]byte{
		"sorted and indented": sortedAndIndented,
		"escaped":             replaced(`"Thing"`, `"\u0054hing"`),
		"a further member":    replaced(`"nodes"`, `"extra":{"a":[null,"}"]},"more":1.5,"nodes"`),
		"deeply nested":       replaced(`"nodes"`, `"deep":`+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6)+`,"nodes"`),
	} {
		h := analyze(t, file)
		expect(t, name, describe(h), want)
		expect(t, name+": warnings", len(h.Warnings), 0)
	}
	graph, err := Read(iotest.OneByteReader(bytes.NewReader(sortedAndIndented)), heapgraph.Options{})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "a byte at a time", describe(heapgraph.Analyze(graph, heapgraph.Options{})), want)
}

func TestAFileCutAnywhereGivesWhatIsIntact(t *testing.T) {
	whole, objects := pageFile(), 0
	for size := range whole {
		graph, err := Read(bytes.NewReader(whole[:size]), heapgraph.Options{})
		if err != nil {
			if objects > 0 || !strings.Contains(err.Error(), "is cut") {
				t.Fatalf("cut at %d: %v", size, err)
			}
			continue
		}
		h := heapgraph.Analyze(graph, heapgraph.Options{})
		if !h.Partial || !strings.Contains(h.Warnings[0], "is cut") || h.Len() < objects || describe(h) == "" {
			t.Fatalf("cut at %d: %d objects, with the warnings %q", size, h.Len(), h.Warnings)
		}
		objects = h.Len()
	}
	expect(t, "without the last byte", describe(analyze(t, whole[:len(whole)-1])), describe(analyze(t, whole)))
}

func TestIndexesOutOfRangeAreCountedAndNotFollowed(t *testing.T) {
	d, _, global := newDraft()
	global.point("property", "gone", &draftNode{index: 1 << 40})
	kept := global.point("property", "kept", d.node("object", "Kept", 5))
	h := analyze(t, bytes.Replace(d.file(), []byte(`,"Kept"`), nil, 1))
	expect(t, "absent", h.Absent, 1)
	expect(t, "retained", h.Retained(global.node()), 15)
	expect(t, "a class without its name", h.Class(kept.node()).Name, "(object)")
}

func TestFalseCountsCostNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	h := analyze(t, replaced(`"node_count":`, `"node_count":2000000000,"was":`))
	runtime.ReadMemStats(&after)
	expect(t, "partial", h.Partial, true)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 16<<20 {
		t.Errorf("reading took %d bytes", taken)
	}
}

func TestASnapshotThatIsTooLargeIsRefusedAtItsHeader(t *testing.T) {
	file := replaced(`"node_count":`, `"node_count":17000000,"was":`)
	header, _, _ := bytes.Cut(file, []byte(`"nodes"`))
	for name, c := range map[string]struct {
		file  []byte
		limit int64
	}{"by its header": {header, 100 << 20}, "with a header that understates": {replaced(`"node_count":`, `"was":`), 800}} {
		_, err := Read(bytes.NewReader(c.file), heapgraph.Options{MemoryLimit: c.limit})
		if _, ok := errors.AsType[*heapgraph.TooLargeError](err); !ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for want, file := range map[string][]byte{
		`no "snapshot" member`:            []byte(`{"traceEvents":[]}`),
		`lacks the field "self_size"`:     replaced("self_size", "size"),
		"does not list the types":         replaced(`"node_types"`, `"other"`),
		"unexpected string in node_count": replaced(`"node_count":`, `"node_count":"many","was":`),
		"passes the limit":                replaced(`"node_count"`, `"x":"`+strings.Repeat("x", MaxHeaderBytes)+`","node_count"`),
		"where a whole number":            replaced(`"nodes":[1,`, `"nodes":[-1,`),
		"has no nodes":                    replaced(`"nodes":`, `"nodes":[],"was":`),
	} {
		if _, err := Read(bytes.NewReader(file), heapgraph.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(pageFile())
	f.Add(replaced(`"snapshot"`, `"edges":[7,0,3],"snapshot"`))
	f.Fuzz(func(t *testing.T, file []byte) {
		graph, err := Read(bytes.NewReader(file), heapgraph.Options{})
		if err != nil {
			return
		}
		h := heapgraph.Analyze(graph, heapgraph.Options{})
		describe(h)
		a, _ := ByNativeContext(graph)
		total := a.Shared.Plus(a.Unattributed)
		for _, context := range a.Contexts {
			total = total.Plus(context.Total)
		}
		expect(t, "the contexts' sum", total, h.Total())
	})
}
