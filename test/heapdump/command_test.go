package heapdump

import (
	"bytes"
	"compress/gzip"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ht "github.com/memcensus/memcensus/internal/format/hprof/hproftest"
)

var update = flag.Bool("update", false, "rewrite the expected text in testdata")

// appDump is an Android app whose destroyed activity is still on a list of listeners.
func appDump(listeners int) []byte {
	const activity, screen, bus, link, text, reference, hostile = 0x10, 0x20, 0x30, 0x40, 0x50, 0x60, 0x70
	const firstLink, object = 0x10000, ht.Object
	w := ht.New("1.0.3", 4)
	w.Space("zygote")
	w.Class(ht.Class{ID: activity, Name: "android.app.Activity", Size: 9, Fields: []ht.Field{ht.Of("mDestroyed", ht.Bool)}})
	w.Class(ht.Class{ID: text, Name: "java.lang.String", Size: 16, Fields: []ht.Field{ht.Of("value", object)}})
	w.Class(ht.Class{ID: reference, Name: "java.lang.ref.Reference", Size: 16, Fields: []ht.Field{ht.Of("referent", object)}})
	w.Space("app")
	w.Class(ht.Class{ID: screen, Super: activity, Name: "com.example.shop.checkout.presentation.CheckoutActivity", Size: 24, Fields: []ht.Field{
		ht.Of("receipt", object), ht.Of("token", object),
	}})
	w.Class(ht.Class{ID: link, Name: "com.example.Bus$Listener", Size: 16, Fields: []ht.Field{ht.Of("next", object)}})
	w.Class(ht.Class{ID: hostile, Name: "=Evil\x1b[2J", Size: 4000})
	w.Class(ht.Class{ID: bus, Name: "com.example.Bus", Statics: []ht.Field{
		{Name: "listeners", Value: ht.Ref(firstLink)}, {Name: "last\nSent", Value: ht.Ref(0x4000)}, {Name: "current", Value: ht.Ref(0x5000)},
	}})
	for i := range uint64(listeners) - 1 {
		w.Instance(firstLink+16*i, link, ht.Ref(firstLink+16*(i+1)))
	}
	w.Instance(firstLink+16*uint64(listeners-1), link, ht.Ref(0x1000))
	w.Instance(0x1000, screen, ht.Ref(0x2000), ht.Ref(0x3000), ht.Value{Type: ht.Bool, Bits: 1})
	w.Array(0x2000, ht.Byte, 50_000, make([]byte, 50_000))
	for _, id := range []uint64{0x3000, 0x3200} {
		w.Instance(id, text, ht.Ref(id+0x100))
		w.Array(id+0x100, ht.Byte, 8, []byte("s3cret\x1b!"))
	}
	w.Instance(0x4000, hostile)
	w.Instance(0x5000, reference, ht.Ref(0x1000))
	w.Root(ht.StickyClass, bus)

	// The receipt has native memory.
	const cleaner, thunk, registry = 0x80, 0x90, 0xA0
	w.Class(ht.Class{ID: cleaner, Super: reference, Name: "sun.misc.Cleaner", Size: 16, Fields: []ht.Field{ht.Of("thunk", object)}})
	w.Class(ht.Class{ID: thunk, Name: "libcore.util.NativeAllocationRegistry$CleanerThunk", Fields: []ht.Field{ht.Of("this$0", object)}})
	w.Class(ht.Class{ID: registry, Name: "libcore.util.NativeAllocationRegistry", Fields: []ht.Field{ht.Of("size", ht.Long)}})
	w.Instance(0x6000, cleaner, ht.Ref(0x6100), ht.Ref(0x2000))
	w.Instance(0x6100, thunk, ht.Ref(0x6200))
	w.Instance(0x6200, registry, ht.Value{Type: ht.Long, Bits: 3 << 20})
	return w.Finish()
}

func writeAppDumps(t *testing.T) {
	for name, listeners := range map[string]int{"earlier.hprof": 10, "app.hprof": 500} {
		shared(t, name, func(path string) error { return os.WriteFile(path, appDump(listeners), 0o600) })
	}
}

func TestReportsReadAsExpected(t *testing.T) {
	writeAppDumps(t)
	var transcript strings.Builder
	for _, args := range []string{
		"app.hprof",
		"app.hprof --object 0x1000 --strings",
		"app.hprof --table dominators",
		"app.hprof --table dominators --limit 3 --format csv",
		"app.hprof --table summary",
		"app.hprof --table classes --format csv",
		"app.hprof --class Listener --table objects --limit 2",
		"app.hprof --class Nothing",
		"app.hprof --table findings --format json",
		"app.hprof --table duplicates",
		"app.hprof --table unreachable",
		"app.hprof --table roots",
		"app.hprof --table heaps --object 1000",
		"app.hprof --table fields --object 4096",
		"app.hprof --table referrers --object 0X1000",
		"app.hprof --ignore-roots Class$ --table retainers",
		"earlier.hprof app.hprof",
		"app.hprof earlier.hprof --format json",
		"earlier.hprof app.hprof --table objects",
	} {
		transcript.WriteString("$ memcensus heap " + args + "\n" + heap(t, strings.Fields(args)...) + "\n")
	}
	golden := filepath.Join("testdata", "reports.txt")
	if *update {
		must(t, os.WriteFile(golden, []byte(transcript.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	must(t, err)
	if transcript.String() != string(want) {
		t.Errorf("the reports differ from %s; if they should, run with -update:\n%s", golden, &transcript)
	}
}

func TestOnlyTextIsCutShort(t *testing.T) {
	writeAppDumps(t)
	text := heap(t, "app.hprof", "--table", "objects")
	expect(t, "lines of text", strings.Count(text, "\n"), 1+40+2)
	expect(t, "text says so", strings.Contains(text, "first 40 rows"), true)
	expect(t, "rows of JSON", int64(len(rows(t, "objects", "app.hprof"))), rows(t, "summary", "app.hprof")[0].Objects)
	expect(t, "rows of the tree", len(rows(t, "dominators", "app.hprof")), len(rows(t, "objects", "app.hprof")))
}

func TestPipedAndCutFiles(t *testing.T) {
	writeAppDumps(t)
	var packed bytes.Buffer
	for member := range slices.Chunk(appDump(500), 1000) {
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(member)
		must(t, w.Close())
	}
	expect(t, "gzip members from a pipe", run(t, packed.Bytes(), "heap", "-", "--format", "csv"), run(t, nil, "heap", "app.hprof", "--format", "csv"))

	for _, cut := range [][]byte{packed.Bytes()[:packed.Len()/2], appDump(500)[:5000]} {
		r := run(t, cut, "heap", "-")
		expect(t, "exit code", r.code, 0)
		expectReport(t, r.stdout, "Android heap of at least", "warning: the dump is cut", "static listeners com.example.Bus$Listener")
		expect(t, "warns on stderr", strings.Contains(r.stderr, "warning: the dump is cut"), true)
	}
}

func TestMistakesGetACodeAndAFix(t *testing.T) {
	writeAppDumps(t)
	for args, want := range map[string]result{
		"heap":                        {code: 2, stderr: "give one heap dump"},
		"heap app.hprof --table path": {code: 2, stderr: "add --object ID"},
		"heap app.hprof --table summary --object 1": {code: 2, stderr: "leave out --object"},
		"heap app.hprof --table summary --class A":  {code: 2, stderr: "use --table classes"},
		"heap app.hprof --class (":                  {code: 2, stderr: "missing closing )"},
		"heap app.hprof --layout tight":             {code: 2, stderr: "such as 12,4,16"},
		"heap app.hprof app.hprof --table findings": {code: 2, stderr: "use classes or objects"},
		"heap - -":                       {code: 2, stderr: "only one of the two"},
		"heap app.hprof --object 0x999":  {code: 1, stderr: "no object with the id 0x999"},
		"heap app.hprof --max-memory 1k": {code: 1, stderr: "needs about 1 MiB"},
		"heap missing.hprof":             {code: 1, stderr: "there is no file"},
		"heap -":                         {code: 1, stderr: "this is no heap dump"},
		"report app.hprof":               {code: 1, stderr: "read it with `memcensus heap`"},
	} {
		got := run(t, []byte("some text"), strings.Fields(args)...)
		if got.code != want.code || got.stdout != "" || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: got %+v, want %+v", args, got, want)
		}
	}
}
