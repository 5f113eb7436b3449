package wellknown

import (
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestABrowserIsRecognisedByItsNodes(t *testing.T) {
	view := func(path string) model.Node { return model.Node{Path: path, Kind: model.KindOther, View: true} }
	for name, c := range map[string]struct {
		nodes []model.Node
		want  model.Dialect
	}{
		"a renderer": {
			[]model.Node{{Path: "v8/main"}, {Path: "partition_alloc/partitions/buffer"}}, model.DialectTotals,
		},
		"a GPU process":  {[]model.Node{{Path: "malloc/partitions/allocator"}}, model.DialectTotals},
		"Firefox":        {[]model.Node{{Path: "explicit/dom", Kind: model.KindHeap}}, model.DialectKinds},
		"only its views": {[]model.Node{view("heap/committed/bookkeeping")}, model.DialectKinds},
		"dumpsys meminfo": {
			[]model.Node{{Path: "java/heap"}, view("meminfo/Stack"), view("usage/java")}, model.DialectRanges,
		},
		"its export": {
			[]model.Node{view("meminfo/Stack"), {Path: "explicit/java", Kind: model.KindNonHeap}}, model.DialectKinds,
		},
		"a program with SDK": {[]model.Node{{Path: "malloc/live"}, {Path: "partition_allocator"}}, model.DialectRanges},
	} {
		report := model.Report{Nodes: c.nodes}
		InferDialect(&report)
		if report.Dialect != c.want || (len(report.Heaps) == 0) != (c.want == model.DialectRanges) {
			t.Errorf("%s has the dialect %q and %d heaps, want %q", name, report.Dialect, len(report.Heaps), c.want)
		}
	}
}

// The names are those that the sources of release 0.1 wrote.
func TestEventsGetTheMeaningOfTheirNames(t *testing.T) {
	for _, want := range []model.Event{
		{Kind: model.EventGC, Name: "go", Meaning: model.FullCollection},
		{Kind: model.EventGC, Name: "major (worker 2)", Meaning: model.FullCollection},
		{Kind: model.EventGC, Name: "G1 full collection", Meaning: model.FullCollection},
		{Kind: model.EventGC, Name: "minor"},
		{Kind: model.EventGC, Name: "G1 young collection (3, time unknown)"},
		{Kind: model.EventGC, Name: "G1 concurrent cycle"},
		{Kind: model.EventGC, Name: "Copy"},
		{Kind: model.EventGC, Name: "collection pause"},
		{Kind: model.EventSpan, Name: "requested garbage collection", Meaning: model.RequestedCollection},
		{Kind: model.EventSpan, Name: "requested garbage collection (failed)"},
		{Kind: model.EventMark, Name: "requested garbage collection"},
		{
			Kind: model.EventMark, Name: "no heap dump: it has no room",
			Meaning: model.HeapDumpRefused, Reason: "it has no room",
		},
		{
			Kind: model.EventMark, Name: "no forced collection: it is off",
			Meaning: model.CollectionRefused, Reason: "it is off",
		},
	} {
		got := model.Event{Kind: want.Kind, Name: want.Name}
		InferMeaning(&got)
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestFramesGetTheKindOfTheirHeap(t *testing.T) {
	named := func(name string) *model.Frame { return &model.Frame{Lines: []model.Line{{Function: name}}} }
	profile := func(heap string, frames ...*model.Frame) model.Profile {
		return model.Profile{Heap: heap, Samples: []model.Sample{{Stack: &model.Stack{Frames: frames}}}}
	}
	method, stub, function, library := named("Shop.main"), named(GeneratedCode),
		named("main.main"), named("start_thread")
	library.Module = &model.Module{Path: "libc.so.6"}
	Infer(&model.Dump{
		Processes: []model.ProcessSample{
			{Report: model.Report{Profiles: []model.Profile{profile("malloc", stub), profile(Go, function)}}},
		},
		Departed: []model.Departure{{Profiles: []model.Profile{profile(Java, library, method)}}},
	})
	for frame, want := range map[*model.Frame]model.FrameKind{
		method: model.FrameManaged, stub: model.FrameGenerated, function: model.FrameNative, library: model.FrameNative,
	} {
		if frame.Kind != want {
			t.Errorf("%v has the kind %d, want %d", frame.Names(), frame.Kind, want)
		}
	}
}
