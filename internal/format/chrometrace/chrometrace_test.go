package chrometrace

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

// old has the fields that browsers no longer write.
//
//go:embed testdata/old.json
var old string

func loadAll(t *testing.T, text string) (*model.Recording, []*model.Dump) {
	t.Helper()
	recording, err := Read(strings.NewReader(text), int64(len(text)))
	if err != nil || !Sniff([]byte(text)) {
		t.Fatalf("not recognised, or not read: %v", err)
	}
	var dumps []*model.Dump
	for n, totals := range recording.Dumps {
		dump, err := recording.Load(n)
		if err != nil || footprint.Summarize(dump) != totals {
			t.Fatalf("dump %d (%v) does not have the totals %+v", n, err, totals)
		}
		dumps = append(dumps, dump)
	}
	return recording, dumps
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestOlderFieldsAreRead(t *testing.T) {
	recording, dumps := loadAll(t, old)
	p := dumps[0].Processes[0]
	equal(t, "RSS and its peak", []int64{p.RSS.OrZero(), p.PeakRSS.OrZero()}, []int64{0x9000, 0xa000})
	equal(t, "footprints", []int64{recording.Dumps[0].Footprint, recording.Dumps[1].Footprint}, []int64{0x6000 + 0x1000 + 0x1000, 0x9000})
	equal(t, "triggers", []model.Trigger{dumps[0].Trigger, dumps[1].Trigger}, []model.Trigger{model.Explicit, model.Periodic})
	equal(t, "labels", recording.Proc(1).Labels, []string{"Apples, pears", "Subframe: http://b/"})
	equal(t, "entries", p.Nodes[2].Entries, []model.Entry{{Name: "url", Text: `a "b" }`, IsText: true}})

	effective := map[string]float64{}
	for _, node := range ownership.Resolve(dumps[0].Processes).Nodes {
		if node.Parent == ownership.None {
			effective[node.Path] = node.Effective
		}
	}
	equal(t, "effective sizes", effective, map[string]float64{"malloc": 0x3000, "café": 0x1000, "retainer": 0x100})
}

func TestWhatTracingCostsIsDiscounted(t *testing.T) {
	const tracing = `"tracing":{"guid":"e5","attrs":{"resident_size":{"type":"scalar","units":"bytes","value":"1000"}}},"retainer"`
	recording, _ := loadAll(t, strings.Replace(old, `"retainer"`, tracing, 1))
	equal(t, "the footprint", recording.Dumps[0].Footprint, int64(0x7000))
}

func TestEachHeapProfileKeepsTheNamesOfItsTime(t *testing.T) {
	_, dumps := loadAll(t, old)
	var got []string
	for _, dump := range dumps {
		for _, s := range dump.Processes[0].Profiles[0].Samples {
			got = append(got, fmt.Sprint(s.Stack.Names(), s.Class, " ", s.LiveBytes(), s.LiveCount()))
		}
	}
	equal(t, "samples", got, []string{"[main 0x7f10]Image 300 3", "[main] 20 1", "[main decode]Image 500 5"})
}

func TestMarksSpansAndCollectionsAreKept(t *testing.T) {
	recording, _ := loadAll(t, old)
	equal(t, "events", recording.Events, []model.Event{
		{Proc: 1, Kind: model.EventMark, Name: "checkout"},
		{Time: 100 * time.Microsecond, Duration: 300 * time.Microsecond, Proc: 1, Kind: model.EventGC, Name: "MajorGC", Meaning: model.FullCollection},
		{Time: 500 * time.Microsecond, Duration: 250500, Proc: 1, Kind: model.EventSpan, Name: "pay"},
	})
}

func TestOnlyABareArrayMayLackItsEnd(t *testing.T) {
	open := strings.TrimSuffix(old, "]\n")
	for text, isComplete := range map[string]bool{
		open: true, open + ",\n": true, `{"traceEvents":` + old + `}`: true,
		open + `,{"ph":`: false, open + `,}`: false, `{"traceEvents":` + open: false,
	} {
		if recording, dumps := loadAll(t, text); recording.Complete() != isComplete || len(dumps) == 0 {
			t.Errorf("…%q gives %d dumps and the warnings %q", text[len(text)-12:], len(dumps), recording.Warnings)
		}
	}
}

func TestAmountsThatCannotBeAreFlagged(t *testing.T) {
	for _, amount := range []string{`"-9000"`, `"ffffffffffffff00"`, `"lots"`, `null`} {
		_, dumps := loadAll(t, strings.Replace(old, `"9000"`, amount, 1))
		if problems := dumps[0].Processes[0].Problems; len(problems) != 1 {
			t.Errorf("%s gives the problems %v", amount, problems)
		}
	}
}

func TestATraceWithoutDumpsNamesTheCategory(t *testing.T) {
	const text = `{"traceEvents":[{"ph":"X","name":"MajorGC","pid":1,"ts":1,"dur":1}]}`
	if _, err := Read(strings.NewReader(text), int64(len(text))); !errors.Is(err, trace.ErrNoDumps) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(old))
	f.Add([]byte(`{"traceEvents":[{"ph":"v","args":{"dumps":{"allocators":{"a":{"attrs":{"size":{"value":"1"}}}}}}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The file can change after it was checked.
		readEvent(data)
		recording, err := Read(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		if err := recording.CopyTo(&model.Memory{}); err != nil {
			t.Fatal(err)
		}
	})
}
