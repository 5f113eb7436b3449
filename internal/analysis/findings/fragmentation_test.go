package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// heapMoment is a process in one dump, in MiB. With no live bytes, it was not walked.
type heapMoment struct{ live, free, trim, rss int64 }

func (m heapMoment) process() model.ProcessSample {
	process := model.ProcessSample{Proc: 1, Counters: model.Counters{RSSAnon: model.Known(m.rss << 20), Swap: model.Known(0)}}
	if m.live > 0 {
		process.Nodes = []model.Node{
			{Path: model.MallocLive, Entries: []model.Entry{{Name: model.ResidentEntry, Number: m.live << 20}}},
			{Path: model.MallocFree, Entries: []model.Entry{{Name: model.ResidentEntry, Number: m.free << 20}, {Name: model.TrimEntry, Number: m.trim << 20}}},
		}
	}
	return process
}

func TestFragmentationIsNamedOnlyWhileItStands(t *testing.T) {
	holes := heapMoment{4, 252, 224, 256}
	const verdict = "malloc holds 256 MiB: 4.00 MiB live, 252 MiB free but resident. That is fragmentation, not a leak; malloc_trim would return 224 MiB"
	for name, c := range map[string]struct {
		moments []heapMoment // a second apart, from 0
		trigger model.Trigger
		exit    *model.Exit
		want    string
	}{
		"fragmented":             {moments: []heapMoment{holes, {rss: 250}}, want: verdict},
		"mostly live":            {moments: []heapMoment{{200, 56, 50, 256}}, want: "The free part is fragmentation; malloc_trim would return 50.0 MiB"},
		"a leak":                 {moments: []heapMoment{{1000, 20, 15, 1020}}},
		"trimmed":                {moments: []heapMoment{{4, 28, 0, 32}}},
		"small":                  {moments: []heapMoment{{1, 6, 5, 7}}},
		"reused":                 {moments: []heapMoment{holes, {250, 6, 1, 256}}},
		"returned between walks": {moments: []heapMoment{holes, {rss: 32}, {rss: 256}}},
		"fragmented anew":        {moments: []heapMoment{holes, {rss: 32}, holes}, want: verdict},
		"cleaning up to exit":    {moments: []heapMoment{holes}, exit: &model.Exit{Time: 100 * time.Millisecond}},
		"asked just before exit": {moments: []heapMoment{holes}, trigger: model.Explicit, exit: &model.Exit{Time: 100 * time.Millisecond}, want: verdict},
		"exited long after":      {moments: []heapMoment{holes}, exit: &model.Exit{Time: time.Minute}, want: verdict},
	} {
		var sink model.Memory
		_ = sink.Begin(model.Info{})
		sink.Proc(model.ProcessInfo{ID: 1, Exit: c.exit})
		for i, moment := range c.moments {
			dump := &model.Dump{Time: time.Duration(i) * time.Second, Trigger: c.trigger, Processes: []model.ProcessSample{moment.process()}}
			sink.Dump(dump, model.Totals{Time: dump.Time, Detail: model.Detailed, HasNodes: moment.live > 0})
		}
		review, err := Examine(&sink.Recording)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if found := review.Findings; (c.want == "") != (len(found) == 0) || len(found) > 0 && !strings.HasSuffix(found[0].Text, c.want) {
			t.Errorf("%s: got %+v, want %q", name, found, c.want)
		}
	}
}
