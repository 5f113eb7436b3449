package recorder

import (
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
)

const mib = 1 << 20

// simulate polls a target whose footprint follows a function of time, and whose
// deep reads have a cost.
func simulate(length, cost time.Duration, footprint func(time.Duration) int64) (dumps []model.Totals, spent time.Duration) {
	config := DefaultConfig()
	var now time.Duration
	s := newSchedule(&config, pace.NewBudget(config.cpuShare(), func() time.Duration { return now }))
	for ; now < length; now += config.PollInterval {
		bytes := footprint(now)
		due, ok := s.next(now, source.Estimate{Footprint: bytes, Ceiling: bytes})
		if !ok {
			continue
		}
		if due.detail > model.Background {
			s.spend(cost)
			spent += cost
		}
		s.taken(&model.Dump{Time: now, Detail: due.detail}, bytes)
		dumps = append(dumps, model.Totals{Time: now, Trigger: due.trigger, Detail: due.detail, Footprint: bytes})
	}
	return dumps, spent
}

func TestASteadyTargetGetsADumpEachSecondAndDetailEveryTen(t *testing.T) {
	dumps, _ := simulate(time.Minute, time.Millisecond, func(time.Duration) int64 { return 100 * mib })
	if len(dumps) != 60 {
		t.Fatalf("got %d dumps", len(dumps))
	}
	for n, dump := range dumps {
		if dump.Time != time.Duration(n)*time.Second || dump.Trigger != model.Periodic || (dump.Detail == model.Detailed) != (n%10 == 0) {
			t.Errorf("dump %d is %+v", n, dump)
		}
	}
}

func TestAShortPeakBetweenPeriodicDumpsIsReadInDetail(t *testing.T) {
	dumps, _ := simulate(3*time.Second, 10*time.Millisecond, func(now time.Duration) int64 {
		if now > 1400*time.Millisecond && now < 1500*time.Millisecond {
			return 120 * mib
		}
		return 100 * mib
	})
	if len(dumps) != 4 || dumps[2].Trigger != model.Peak || dumps[2].Detail != model.Detailed || dumps[2].Footprint != 120*mib {
		t.Errorf("got %+v", dumps)
	}
}

func TestAHugeTargetIsReadOnlyAsOftenAsItsCostAllows(t *testing.T) {
	const length, cost = time.Hour, 4 * time.Second
	dumps, spent := simulate(length, cost, func(now time.Duration) int64 { return 400<<30 + int64(now/time.Second)*50*mib })
	if allowed := time.Duration(pace.DefaultShare*float64(length)) + 2*cost; spent > allowed || spent < allowed/2 {
		t.Errorf("deep reads took %v, and %v is allowed", spent, allowed)
	}
	if len(dumps) < int(length/time.Second) {
		t.Errorf("the timeline has only %d dumps", len(dumps))
	}
}

func TestThinningKeepsPeaksAndDropsStillness(t *testing.T) {
	line := timeline{longest: time.Second}
	var kept []model.Poll
	for now := time.Duration(0); now < time.Hour; now += 20 * time.Millisecond {
		poll := model.Poll{Time: now, Footprint: 100}
		if now == 40*time.Minute+220*time.Millisecond {
			poll.Footprint = 900
		}
		line.add(poll, func(p model.Poll) { kept = append(kept, p) })
	}
	if len(kept) != 3 || kept[1].Footprint != 900 || kept[2].Footprint != 100 {
		t.Errorf("kept %v", kept)
	}
}

func TestAShortIntervalRaisesOnlyTheDefaultBudget(t *testing.T) {
	for _, c := range []struct {
		interval     time.Duration
		chosen, want float64
	}{{time.Minute, 0, 0.03}, {time.Second / 2, 0, 0.06}, {time.Millisecond, 0, 0.25}, {time.Millisecond, 0.01, 0.01}} {
		if got := (&Config{DumpInterval: c.interval, CPUShare: c.chosen}).cpuShare(); got != c.want {
			t.Errorf("%+v gives %g", c, got)
		}
	}
}
