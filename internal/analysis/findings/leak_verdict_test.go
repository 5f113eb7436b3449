package findings

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// said returns all that a report says.
func said(report *LeakReport) string {
	var sentences []string
	for _, leak := range report.Leaks {
		sentences = append(sentences, leak.Text)
	}
	return strings.Join(append(sentences, report.Verdict()...), "\n")
}

func expectSaid(t *testing.T, name string, report *LeakReport, phrase string) {
	t.Helper()
	if text := said(report); !strings.Contains(text, phrase) || strings.Contains(text, "\n") {
		t.Errorf("%s: want one sentence with %q, got\n%s", name, phrase, text)
	}
}

func TestTwentySecondsSuffice(t *testing.T) {
	for want, perSecond := range map[string]float64{"grows steadily by 205 KiB a second": 0.2, "No leaks of 2.00 MiB a minute or more.": 0} {
		expectSaid(t, want, plot{dumps: 20, process: func(_ model.ProcessID, second int) model.ProcessSample {
			return holding(10 + perSecond*float64(second))
		}}.judge(t), want)
	}
}

func TestABoundThatIsTooCoarseIsNoVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	report := plot{dumps: 20, process: func(model.ProcessID, int) model.ProcessSample { return holding(10 + 200*random.Float64()) }}.judge(t)
	expectSaid(t, "swings", report, "record for about 2 minutes")
	if report.FirstOpen() == nil {
		t.Errorf("got %+v", report)
	}
}

func TestGrowthIsJudgedAgainstWork(t *testing.T) {
	// Each gives the part of a core that is used in a second, and the MiB that are gained in it.
	until := func(end int, before, after [2]float64) func(int) [2]float64 {
		return func(second int) [2]float64 {
			if second < end {
				return before
			}
			return after
		}
	}
	leaking, idle := [2]float64{0.3, 2}, [2]float64{0.001, 0}
	for name, c := range map[string]struct {
		second func(int) [2]float64
		want   string
	}{
		"a leak, and then idle": {until(20, leaking, idle), "grows steadily by 2.00 MiB a second"},
		"a leak, idle, and a shutdown": {func(second int) [2]float64 {
			return until(24, leaking, until(28, idle, [2]float64{0.5, 0})(second))(second)
		}, "grows steadily by 2.00 MiB a second"},
		"a leak, and idle with a chore": {func(second int) [2]float64 {
			return until(21, leaking, until(25, idle, until(26, [2]float64{0.2, 0}, idle)(second))(second))(second)
		}, "grows steadily"},
		"a leak that begins once it idles": {until(23, [2]float64{0.3, 0}, [2]float64{0.001, 1}), "Cannot tell"},
		"a leak that winds down":           {until(18, leaking, [2]float64{0.06, 0.4}), "grows steadily"},
		"a brief leak, and long idle":      {until(7, leaking, idle), "slowed down at 6.00 s, which clears nothing"},
		"a load between two idles": {func(second int) [2]float64 {
			return until(8, idle, until(23, leaking, idle)(second))(second)
		}, "grows steadily"},
		"a cache that fills under load": {until(20, leaking, [2]float64{0.3, 0}), "No leaks"},
		"a load, and then light work":   {until(6, [2]float64{1, 20}, [2]float64{0.03, 0}), "No leaks"},
		"a long load, and light work":   {until(18, [2]float64{1, 20}, [2]float64{0.03, 0}), "Cannot tell"},
		"a start, and then idle":        {until(2, leaking, idle), "No leaks"},
		"a backlog that drains": {func(second int) [2]float64 {
			return until(20, leaking, until(21, [2]float64{0.1, -38}, idle)(second))(second)
		}, "No leaks"},
	} {
		expectSaid(t, name, plot{dumps: 30, process: func(_ model.ProcessID, second int) model.ProcessSample {
			cpu, size := 0.0, 10.0
			for n := 1; n <= second; n++ {
				cpu, size = cpu+c.second(n)[0], size+c.second(n)[1]
			}
			p := holding(size)
			p.CPUTime = model.Known(int64(cpu * 1e9))
			return p
		}}.judge(t), c.want)
	}
}

func TestCyclesAreNeitherAccusedNorCleared(t *testing.T) {
	counters := func(collections, uncollected int) []model.Entry {
		return []model.Entry{{Name: model.CyclesEntry, Number: int64(collections)}, {Name: model.UncollectedEntry, Number: int64(uncollected)}}
	}
	for name, c := range map[string]struct {
		entries func(second int) []model.Entry
		want    string
	}{
		"never collected":    {func(second int) []model.Entry { return counters(0, 300*second) }, "may be garbage; `memcensus run --no-leaks`"},
		"collected too late": {func(second int) []model.Entry { return counters(second/28, 300*(second%28)) }, "may be garbage"},
		"unreadable":         {func(int) []model.Entry { return nil }, "may be garbage"},
		"often collected":    {func(second int) []model.Entry { return counters(second/4, 300*(second%4)) }, "grows steadily"},
		"no containers":      {func(int) []model.Entry { return counters(0, 40) }, "grows steadily"},
	} {
		expectSaid(t, name, plot{dumps: 30, process: func(_ model.ProcessID, second int) model.ProcessSample {
			return holding(10+float64(second), model.NewNode("python/gc", model.Amount{}, c.entries(second)...))
		}}.judge(t), c.want)
	}
}

func TestALeakThatFillsFreeRoomIsFound(t *testing.T) {
	for name, node := range map[string]func(second int) model.Node{
		"pools": func(second int) model.Node {
			return model.NewNode("python/gc", model.Amount{}, model.Entry{Name: model.CyclesEntry, Number: int64(second)},
				model.Entry{Name: model.SmallObjectsEntry, Number: mebi(float64(second))})
		},
		"a collected heap": func(second int) model.Node {
			return model.NewNode("go/heap", model.Known(mebi(200)), model.Entry{Name: model.CyclesEntry, Number: int64(second)},
				model.Entry{Name: "live_after_gc", Number: mebi(100 + float64(second))})
		},
	} {
		expectSaid(t, name, plot{dumps: 20, process: func(_ model.ProcessID, second int) model.ProcessSample { return holding(300, node(second)) }}.judge(t), "by 1.00 MiB a second")
	}
}

func TestARefusedCollectionIsTheReason(t *testing.T) {
	expectSaid(t, "refused", plot{
		dumps: 20, events: []model.Event{{Time: 3 * time.Second, Proc: 1, Kind: model.EventMark, Name: "no forced collection: it has no room"}},
		process: func(_ model.ProcessID, second int) model.ProcessSample {
			return holding(50+float64(second), sized("java/heap/old", float64(second)))
		},
	}.judge(t), "no collection could be forced, since it has no room")
}

func TestTwoLeaksAreBothNamedLargestFirst(t *testing.T) {
	for want, process := range map[[2]string]func(x float64) model.ProcessSample{
		{"in sessions", "in cache"}: func(x float64) model.ProcessSample { return holding(9+3*x, sized("cache", x), sized("sessions", 2*x)) },
		{"in cache/text", "in cache/images"}: func(x float64) model.ProcessSample {
			return holding(9+3*x, sized("cache/images", x), sized("cache/text", 2*x))
		},
		{"in anonymous memory", "in malloc/live"}: func(x float64) model.ProcessSample { return holding(9+3*x, sized(model.MallocLive, x)) },
		{"by put ‹ main", "by get ‹ main"}: func(x float64) model.ProcessSample {
			return profiled(map[string]float64{"main get": x, "main put": 2 * x, "main load": 50})
		},
		{"by copy ‹ put", "by copy ‹ get"}: func(x float64) model.ProcessSample {
			return profiled(map[string]float64{"main get copy": x, "main put copy": 2 * x})
		},
	} {
		report := plot{dumps: 30, process: func(_ model.ProcessID, second int) model.ProcessSample { return process(float64(second)) }}.judge(t)
		if len(report.Leaks) != 2 || !strings.Contains(report.Leaks[0].Text, want[0]) || !strings.Contains(report.Leaks[1].Text, want[1]) {
			t.Errorf("want %q in\n%s", want, said(report))
		}
	}
}

func TestAPureGoLeakIsNotToldToUseHeap(t *testing.T) {
	for _, row := range []string{"go/heap", "go/stacks"} {
		text := onlyLeak(t, plot{
			dumps: 30, events: []model.Event{{Time: 20 * time.Second, Proc: 1, Kind: model.EventGC, Name: "go"}},
			process: func(_ model.ProcessID, second int) model.ProcessSample {
				return holding(9+float64(second), sized(row, float64(second)))
			},
		}.judge(t)).Text
		if strings.Contains(text, "--heap") || !strings.Contains(text, "pprof") {
			t.Errorf("the advice does not help: %s", text)
		}
	}
}

func TestAJVMWhoseCountersStandStillIsNotCleared(t *testing.T) {
	for name, process := range map[string]func(x float64) model.ProcessSample{
		"it touches new pages": func(x float64) model.ProcessSample {
			return holding(20+x/3, sized("java/heap/eden", 2), sized("java/free-heap", x/3))
		},
		"it has touched all": func(float64) model.ProcessSample {
			return holding(500, sized("java/heap/eden", 2), sized("java/free-heap", 480))
		},
	} {
		expectSaid(t, name, plot{dumps: 20, process: func(_ model.ProcessID, second int) model.ProcessSample {
			p := process(float64(second))
			p.Maps = []model.Mapping{{Category: wellknown.Java}, {Category: model.CategoryMalloc, Anonymous: mebi(18)}}
			return p
		}}.judge(t), "Cannot tell")
	}
}
