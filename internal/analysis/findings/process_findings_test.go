package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// worker describes a forked process in MiB.
type worker struct{ shared, private, faulted int64 }

// family makes a recording of a parent and one worker, forked with 100 MiB.
func family(state worker, change func(parent, child *model.ProcessInfo)) *model.Recording {
	size := func(mib int64) model.Amount { return model.Known(mib << 20) }
	parent := model.ProcessInfo{ID: 1, Name: "server", Image: model.Image{PID: 10, StartStack: 7}}
	child := model.ProcessInfo{ID: 2, Name: "server", Image: model.Image{PID: 11, StartStack: 7, Forked: true}, Inherited: size(100)}
	change(&parent, &child)
	dump := &model.Dump{Time: time.Second, Detail: model.Light, Settled: true, Processes: []model.ProcessSample{
		{Proc: 1, Counters: model.Counters{PSSAnon: size(50)}},
		{Proc: 2, Counters: model.Counters{
			Anonymous: size(state.shared + state.private), PSSAnon: size(state.shared/2 + state.private),
			PrivateDirty: size(state.private), FaultCount: model.Known(state.faulted << 20 / 4096),
		}},
	}}
	var memory model.Memory
	_ = memory.Begin(model.Info{PageSize: 4096, DumpInterval: time.Second})
	memory.Proc(parent)
	memory.Proc(child)
	memory.Dump(dump, footprint.Summarize(dump))
	return &memory.Recording
}

func TestOnlyCopyingIsUnsharing(t *testing.T) {
	unchanged := func(_, _ *model.ProcessInfo) {}
	for name, c := range map[string]struct {
		recording *model.Recording
		copied    int64
	}{
		"it wrote to 60":                   {family(worker{40, 60, 60}, unchanged), 60},
		"it wrote to 60 and allocated 30":  {family(worker{40, 90, 90}, unchanged), 60},
		"it allocated 40":                  {family(worker{100, 40, 40}, unchanged), 0},
		"it freed 60":                      {family(worker{40, 0, 0}, unchanged), 0},
		"its parent wrote to 60":           {family(worker{40, 60, 0}, unchanged), 0},
		"it is busy and its parent execed": {family(worker{0, 100, 500}, func(parent, _ *model.ProcessInfo) { parent.StartStack = 8 }), 0},
	} {
		review, err := Examine(c.recording)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		found := review.Findings
		var copied int64
		for _, finding := range found {
			copied += finding.Bytes.OrZero() >> 20
		}
		if copied != c.copied {
			t.Errorf("%s: %+v", name, found)
		}
	}
}

func TestAKillIsLaidToTheOOMKillerOnlyIfItsCountRose(t *testing.T) {
	killedBy := func(signal int, mib int64, events ...model.Event) string {
		recording := family(worker{0, 100, 0}, func(_, child *model.ProcessInfo) {
			child.Exit = &model.Exit{Time: 2 * time.Second, Signal: signal, Footprint: model.Known(mib << 20)}
		})
		recording.Events = events
		found, err := findKilled(recording)
		if err != nil || len(found) == 0 {
			return ""
		}
		return found[0].Text
	}
	const plain = "server (pid 11) was killed by SIGKILL after 2.00 s, at 100 MiB, holding 100 MiB anonymous"
	if got := killedBy(9, 100, model.Event{Time: time.Minute, Kind: model.EventOOMKill}); got != plain {
		t.Errorf("got %q", got)
	}
	if got := killedBy(9, 100, model.Event{Time: 3 * time.Second, Kind: model.EventOOMKill}); !strings.HasPrefix(got, plain+"; the OOM killer") {
		t.Errorf("got %q", got)
	}
	if got := killedBy(11, 300); !strings.HasSuffix(got, "SIGSEGV after 2.00 s, at 300 MiB; 1.00 s earlier it held 100 MiB anonymous") {
		t.Errorf("got %q", got)
	}
	if got := killedBy(15, 1); got != "" {
		t.Errorf("a small helper that was told to stop gives %q", got)
	}
}
