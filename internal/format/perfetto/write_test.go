package perfetto

import (
	"bytes"
	"maps"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

func written(events []model.Event, dumps ...*model.Dump) []byte {
	var out bytes.Buffer
	w := NewWriter(&out)
	_ = w.Begin(model.Info{})
	w.Proc(model.ProcessInfo{ID: 1, Image: model.Image{PID: 7}, Name: "shop"})
	for _, dump := range dumps {
		w.Dump(dump, footprint.Summarize(dump))
	}
	for _, event := range events {
		w.Event(event)
	}
	_ = w.End(nil)
	return out.Bytes()
}

func TestOverlappingEventsAndCountersAreWritten(t *testing.T) {
	events := []model.Event{
		{Time: 1, Duration: 10, Proc: 1, Kind: model.EventSpan, Name: "a"},
		{Time: 5, Duration: 20, Proc: 1, Kind: model.EventSpan, Name: "b"},
		{Time: 6, Kind: model.EventMark, Name: "of no process"},
		{Time: 7, Proc: 1, Kind: model.EventOOMKill},
	}
	data := written(events, &model.Dump{Processes: []model.ProcessSample{{Proc: 1, Counters: model.Counters{PSSAnon: model.Known(8192)}}}})
	if recording, _ := loadAll(t, data); !reflect.DeepEqual(recording.Events, events) {
		t.Errorf("got %+v", recording.Events)
	}
	// Track 1 is the process's, 2 the group's footprint, and 3 the process's.
	for _, want := range [][]byte{m(60, m(1, 3, 2, "footprint", 5, 1, 8, m(3, 3))), m(11, m(9, 4, 11, 2, 30, 8192)), m(11, m(9, 4, 11, 3, 30, 8192))} {
		if !bytes.Contains(data, want) {
			t.Errorf("the trace lacks % x", want)
		}
	}
}

func TestWhatPerfettoWouldAddUpWronglyIsResolvedFirst(t *testing.T) {
	nodes := []model.Node{
		{ID: 1, Path: "cache", Size: model.Known(10)},
		{ID: 2, Path: "dropped", Size: model.Known(20), Weak: true},
		{ID: 3, Path: "resident", Size: model.Known(30), Kind: model.KindOther, View: true},
	}
	_, dumps := loadAll(t, written(nil, &model.Dump{Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Nodes: nodes}}}}))
	got := dumps[0].Processes[0].Nodes
	if len(got) != 2 || got[0].Size != model.Known(10) || got[1].Size.IsKnown() || got[1].Entries[0].Text != "30 bytes" {
		t.Errorf("got %+v", got)
	}
}

func TestProfilesKeepTheirLiveBytesAndNeverCountDown(t *testing.T) {
	frame := func(names ...string) *model.Frame {
		f := &model.Frame{Module: &model.Module{Path: "/bin/shop", BuildID: "abcd"}, Address: 0x40}
		for _, name := range names {
			f.Lines = append(f.Lines, model.Line{Function: name})
		}
		return f
	}
	stacks := []*model.Stack{{Frames: []*model.Frame{frame("main", "main.part")}}, {Frames: []*model.Frame{frame()}, Cut: true}}
	rapid.Check(t, func(rt *rapid.T) {
		var dumps []*model.Dump
		for n := range rapid.IntRange(1, 5).Draw(rt, "dumps") {
			profile := model.Profile{Heap: "malloc"}
			for _, stack := range rapid.SliceOfN(rapid.SampledFrom(stacks), 0, 3).Draw(rt, "stacks") {
				freed := rapid.Int64Range(0, 100).Draw(rt, "freed")
				profile.Samples = append(profile.Samples, model.Sample{Stack: stack, FreedBytes: freed, AllocatedBytes: freed + rapid.Int64Range(1, 100).Draw(rt, "live")})
			}
			dumps = append(dumps, &model.Dump{Time: time.Duration(n), Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Profiles: []model.Profile{profile}}}}})
		}
		_, read := loadAll(t, written(nil, dumps...))
		before := map[*model.Stack]model.Sample{}
		for n, dump := range read {
			got := liveBytes(dump)
			maps.DeleteFunc(got, func(_ string, live int64) bool { return live == 0 })
			if len(read) != len(dumps) || !maps.Equal(got, liveBytes(dumps[n])) {
				rt.Fatalf("dump %d of %d has %v, want %v", n, len(read), got, liveBytes(dumps[n]))
			}
			for _, sample := range dump.Processes[0].Profiles[0].Samples {
				if was := before[sample.Stack]; sample.AllocatedBytes < was.AllocatedBytes || sample.FreedBytes < was.FreedBytes {
					rt.Fatalf("dump %d goes from %+v to %+v", n, was, sample)
				}
				before[sample.Stack] = sample
			}
		}
	})
}

func TestAnExportKeepsItsDialect(t *testing.T) {
	for dialect, path := range map[model.Dialect]string{model.DialectRanges: "malloc/partitions/a", model.DialectTotals: "v8/main"} {
		report := model.Report{Dialect: dialect, Nodes: []model.Node{{ID: 1, Path: path, Size: model.Known(10)}}}
		_, dumps := loadAll(t, written(nil, &model.Dump{Processes: []model.ProcessSample{{Proc: 1, Report: report}}}))
		if got := dumps[0].Processes[0]; got.Dialect != dialect || (got.Heaps != nil) != (dialect == model.DialectTotals) {
			t.Errorf("%s in the dialect %q is read in %q, with %d heaps", path, dialect, got.Dialect, len(got.Heaps))
		}
	}
}

func TestAPeakThatIsStoredLateDoesNotUndoAFinalProfile(t *testing.T) {
	stack := &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: "main"}}}}}
	departed := func(at time.Duration, isFinal bool, freed int64) *model.Dump {
		profile := model.Profile{Heap: "malloc", Samples: []model.Sample{{Stack: stack, AllocatedBytes: 100, FreedBytes: freed}}}
		return &model.Dump{Time: at, Departed: []model.Departure{{Proc: 1, Final: isFinal, Profiles: []model.Profile{profile}}}}
	}
	_, read := loadAll(t, written(nil, departed(1, true, 70), departed(2, false, 0)))
	var last model.Sample
	for _, dump := range read {
		for _, process := range dump.Processes {
			last = process.Profiles[0].Samples[0]
		}
	}
	if last.LiveBytes() != 30 {
		t.Errorf("the last sample is %+v, want 30 live bytes", last)
	}
}
