package findings

import (
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Costly readings are not in every dump, and may bunch where the program grew fastest.

func TestALeakOfSharedMemoryIsNotPlacedInACacheThatWasReadWhileItFilled(t *testing.T) {
	leak := onlyLeak(t, plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample {
		cache := 4 * float64(min(second, 35))
		p := holding(10 + cache)
		if second < 35 && second%5 == 0 || second == 70 {
			p.Nodes = []model.Node{sized(model.MallocLive, cache)}
		}
		shared := model.Known(mebi(float64(second)))
		p.RSSShmem, p.PSSShmem, p.RSS = shared, shared, p.RSS.Plus(shared)
		return p
	}}.judge(t))
	if !model.Under(leak.Growth.Path, model.CategoryShared) {
		t.Errorf("the wrong row in: %s", leak.Text)
	}
}

func TestAProfileAtTheExitDoesNotProlongAClimbThatWasLastSeenLongBefore(t *testing.T) {
	report := plot{
		dumps: 100, procs: []model.ProcessInfo{{ID: 1, Exit: &model.Exit{Time: 100 * time.Second}}},
		process: func(_ model.ProcessID, second int) model.ProcessSample {
			if second < 60 || second == 99 {
				return profiled(map[string]float64{"main fill": float64(min(second, 60))})
			}
			return holding(500)
		},
	}.judge(t)
	if len(report.Leaks) > 0 {
		t.Errorf("a full cache is accused: %s", report.Leaks[0].Text)
	}
}
