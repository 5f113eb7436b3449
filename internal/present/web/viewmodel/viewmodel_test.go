package viewmodel

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// TestMain makes the properties repeatable. -rapid.seed=0 tries fresh cases.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func record(procs []model.ProcessInfo, dumps []*model.Dump, polls []model.Poll) *model.Recording {
	var memory model.Memory
	_ = memory.Begin(model.Info{})
	for _, proc := range procs {
		memory.Proc(proc)
	}
	for _, dump := range dumps {
		memory.Dump(dump, footprint.Summarize(dump))
	}
	memory.Recording.Polls = polls
	return &memory.Recording
}

func ask[T any](t *rapid.T, recording *model.Recording, view string, params Params) T {
	answer, err := New(Subject{Source: Fixed("test", recording)}).Respond(view, params)
	if err != nil {
		t.Fatal(err)
	}
	return answer.(T)
}

func sized(id int, bytes int64) model.ProcessSample {
	size := model.Known(bytes)
	return model.ProcessSample{Proc: model.ProcessID(id), Counters: model.Counters{RSS: size, RSSAnon: size, PSS: size, PSSAnon: size, Anonymous: size}}
}

func TestAThinnedTimelineKeepsItsPeaksAndAddsUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, roles := rapid.IntRange(2, 600).Draw(t, "dumps"), rapid.IntRange(1, 12).Draw(t, "roles")
		tallDump, tallPoll := rapid.IntRange(0, count-1).Draw(t, "tall dump"), rapid.IntRange(0, 10*count-1).Draw(t, "tall poll")
		var procs []model.ProcessInfo
		for id := 1; id <= roles; id++ {
			procs = append(procs, model.ProcessInfo{ID: model.ProcessID(id), Name: fmt.Sprint("role", id)})
		}
		var dumps []*model.Dump
		for n := range count {
			dump := &model.Dump{Time: time.Duration(n) * time.Second}
			for id := 1; id <= roles; id++ {
				dump.Processes = append(dump.Processes, sized(id, int64(1+(n*id*7919)%100)<<20))
			}
			dumps = append(dumps, dump)
		}
		dumps[tallDump].Processes[0] = sized(1, 1<<31)
		polls := make([]model.Poll, 10*count)
		for i := range polls {
			polls[i] = model.Poll{Time: time.Duration(i)*100*time.Millisecond + time.Millisecond, Footprint: int64(1+i*31%900) << 20}
		}
		polls[tallPoll].Footprint = 1 << 33
		recording := record(procs, dumps, polls)

		timeline := ask[*Timeline](t, recording, "timeline", nil)
		if slices.Max(timeline.Totals) != 1<<33 || !slices.Contains(timeline.Samples, tallDump) || !slices.Contains(timeline.Dots, tallDump) {
			t.Fatal("a peak was thinned away")
		}
		if len(timeline.Times) > 2*lineBuckets+maxSamples+2 || len(timeline.Samples) > maxSamples || !slices.IsSorted(timeline.Times) {
			t.Fatalf("%d points and %d samples", len(timeline.Times), len(timeline.Samples))
		}
		for i, n := range timeline.Samples {
			var sum int64
			for _, band := range timeline.Bands {
				sum += band.Sizes[i]
			}
			top := timeline.Bands[len(timeline.Bands)-1].Tops[slices.Index(timeline.Times, float64(n))]
			if want := recording.Dumps[n].Footprint; sum != want || top != want {
				t.Fatalf("the bands of dump %d sum to %d and reach %d, want %d", n, sum, top, want)
			}
		}
	})
}

// boxes returns the value at each path of a flame graph.
func boxes(flame *Flame) map[string]int64 {
	values := map[string]int64{}
	var path []string
	for i, depth := range flame.Depth[1:] {
		path = append(path[:depth-1], flame.Functions[flame.Function[i+1]])
		values[strings.Join(path, " ")] = flame.Value[i+1]
	}
	return values
}

func branches(tree *tree.Sum, path string, into map[string]int64) map[string]int64 {
	for _, child := range tree.Children {
		into[path+child.Name] = child.Value
		branches(child, path+child.Name+" ", into)
	}
	return into
}

func TestFlameGraphsAreTheCommandLinesTrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		profile := model.Profile{Heap: "malloc"}
		var throughB int64
		for _, names := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 6), 1, 30).Draw(t, "stacks") {
			sample := model.Sample{Stack: &model.Stack{}, AllocatedBytes: rapid.Int64Range(10, 100).Draw(t, "bytes")}
			for _, name := range names {
				sample.Stack.Frames = append(sample.Stack.Frames, &model.Frame{Lines: []model.Line{{Function: name}}})
			}
			profile.Samples = append(profile.Samples, sample)
			if slices.Contains(names, "b") {
				throughB += sample.AllocatedBytes
			}
		}
		process := sized(1, 1<<20)
		process.Profiles = []model.Profile{profile}
		recording := record([]model.ProcessInfo{{ID: 1}}, []*model.Dump{{Processes: []model.ProcessSample{process}}}, nil)
		heap := calltree.Heap{Profiles: []model.ProcessProfile{{Proc: recording.Proc(1), Profile: profile}}}
		for shape, tree := range map[string]*tree.Sum{"": heap.TopDown(calltree.LiveBytes).Children[0], "inverted": heap.Inverted(calltree.LiveBytes)} {
			flame := ask[*Flame](t, recording, "flame", Params{"shape": shape, "search": "B"})
			if got, want := boxes(flame), branches(tree, "", map[string]int64{}); !maps.Equal(got, want) || flame.Matched.Value != throughB {
				t.Fatalf("%q: got %v with %v matched, want %v with %d", shape, got, flame.Matched.Value, want, throughB)
			}
		}
		if callers := boxes(ask[*Flame](t, recording, "flame", Params{"shape": "callers", "callee": "b"})); callers["b"] != throughB {
			t.Fatalf("the callers of b are %v, want %d in all", callers, throughB)
		}
	})
}

func TestZoomingBringsInWhatWasTooNarrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sample := func(bytes int64, names ...string) model.Sample {
			stack := &model.Stack{}
			for _, name := range names {
				stack.Frames = append(stack.Frames, &model.Frame{Lines: []model.Line{{Function: name}}})
			}
			return model.Sample{Stack: stack, AllocatedBytes: bytes}
		}
		tiny := rapid.Int64Range(10, 100).Draw(t, "tiny")
		process := sized(1, 1<<20)
		process.Profiles = []model.Profile{{Samples: []model.Sample{sample(1<<20, "large"), sample(1<<13, "small"), sample(tiny, "small", "tiny")}}}
		recording := record(nil, []*model.Dump{{Processes: []model.ProcessSample{process}}}, nil)
		whole, zoomed := boxes(ask[*Flame](t, recording, "flame", nil)), boxes(ask[*Flame](t, recording, "flame", Params{"zoom": "small"}))
		if whole["small"] != 1<<13+tiny || whole["small tiny"] != 0 || zoomed["small tiny"] != tiny {
			t.Fatalf("the whole is %v, and zoomed %v", whole, zoomed)
		}
	})
}

func TestEveryProcessHasOneRowWhoeverItsParentIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 20).Draw(t, "processes")
		var procs []model.ProcessInfo
		var want []string
		dump := &model.Dump{}
		for id := 1; id <= count; id++ {
			procs = append(procs, model.ProcessInfo{
				ID: model.ProcessID(id), Image: model.Image{PID: rapid.IntRange(0, count).Draw(t, "pid")}, PPID: rapid.IntRange(0, count).Draw(t, "ppid"),
				Name: rapid.SampledFrom([]string{"server", "worker"}).Draw(t, "name"),
			})
			dump.Processes, want = append(dump.Processes, sized(id, int64(id)<<20)), append(want, fmt.Sprint(id))
		}
		var got []string
		walk(ask[*TreeTable](t, record(procs, []*model.Dump{dump}, nil), "processes", nil).Rows, func(row *Row) {
			if !processFilter(row.Key).isRole() {
				got = append(got, row.Key)
			}
		})
		slices.SortFunc(got, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		if !slices.Equal(got, want) {
			t.Fatalf("the rows are those of %v", got)
		}
	})
}
