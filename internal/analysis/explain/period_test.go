package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// countersOnly has a dump each second, of one stack with these bytes allocated and freed.
func countersOnly(t *testing.T, counters ...[2]int64) *model.Recording {
	var memory model.Memory
	if err := memory.Begin(model.Info{}); err != nil {
		t.Fatal(err)
	}
	memory.Proc(model.ProcessInfo{ID: 1, Name: "server"})
	for i, c := range counters {
		at := time.Duration(i+1) * time.Second
		stack := &model.Stack{Frames: []*model.Frame{{Address: 1}}}
		profile := model.Profile{Heap: "malloc", Samples: []model.Sample{{Stack: stack, AllocatedBytes: c[0], AllocatedCount: c[0], FreedBytes: c[1], FreedCount: c[1]}}}
		memory.Dump(&model.Dump{Time: at, Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Profiles: []model.Profile{profile}}}}},
			model.Totals{Time: at, Processes: 1, LiveHeap: model.Known(c[0] - c[1])})
	}
	memory.Recording.End = &model.End{Time: time.Duration(len(counters)) * time.Second}
	return &memory.Recording
}

func TestAPeriodWithoutLifetimesSubtractsProfiles(t *testing.T) {
	recording := countersOnly(t, [2]int64{100, 0}, [2]int64{150, 20}, [2]int64{160, 90})
	for period, want := range map[Period]string{
		{"1s", "2s"}: "50 20 0",
		{"1.9s", ""}: "10 10 60",
		{"", "1"}:    "150 20 0",
	} {
		q := Query{Recording: recording, At: AtPeak, Period: period}
		all, caveats, err := q.PeriodProfiles()
		if err != nil || len(all) != 1 || len(caveats) != 1 || caveats[0].Step != 0 || caveats[0].To == 0 {
			t.Fatal(period, all, caveats, err)
		}
		sample := all[0].List[0].Samples[0]
		if got := fmt.Sprint(sample.AllocatedBytes, sample.FreedBytes, all[0].Older[0].Bytes); got != want {
			t.Errorf("%v: allocated, freed and older freed are %s, want %s", period, got, want)
		}
	}
	for period, says := range map[Period]string{{"2s", "1s"}: "must come before", {"all", ""}: "not all", {"", "mark:x"}: "no marks"} {
		if err := (Query{Recording: recording, Period: period}).Check(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%v gave %v", period, err)
		}
	}
}
