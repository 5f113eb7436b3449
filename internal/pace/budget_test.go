package pace

import (
	"slices"
	"testing"
	"time"
)

type clock struct{ now time.Duration }

func (c *clock) read() time.Duration { return c.now }

func TestGreedyWorkTogetherKeepsToTheShareAndNoneStarves(t *testing.T) {
	const length, step = time.Hour, 10 * time.Millisecond
	for _, share := range []float64{0.001, DefaultShare, 0.2} {
		var c clock
		budget := NewBudget(share, c.read)
		dumps, walks := budget.Account(2, 0, time.Second), budget.Account(1, 0, time.Second)
		var onDumps, onWalks, onTasks time.Duration
		for ; c.now < length; c.now += step {
			if dumps.Credit() > 0 {
				dumps.Spend(50 * time.Millisecond)
				onDumps += 50 * time.Millisecond
			}
			if settle, ok := walks.Reserve(80 * time.Millisecond); ok {
				settle(100 * time.Millisecond)
				onWalks += 100 * time.Millisecond
			}
			if task := budget.Task(); task.Due() { // a new one each time, as under a build
				budget.backoffs.Spend(5 * time.Millisecond)
				onTasks += 5 * time.Millisecond
			}
		}
		allowed := share * float64(length)
		for name, got := range map[string]float64{
			"dumps": float64(onDumps) / allowed * 2, "walks": float64(onWalks) / allowed * 4,
			"tasks": float64(onTasks-backoffCredit) / allowed * 4,
		} {
			if got < 0.85 || got > 1.05 {
				t.Errorf("at a share of %g, %s took %.2f of their part", share, name, got)
			}
		}
	}
}

func TestIdleAccountsLeaveTheirPartToTheOthers(t *testing.T) {
	var c clock
	budget := NewBudget(0.1, c.read)
	busy, idle := budget.Account(1, 0, time.Hour), budget.Account(9, 0, time.Second)
	c.now = 100 * time.Second
	if got := busy.Credit().Round(time.Millisecond); got != 9*time.Second || idle.Credit() != time.Second {
		t.Errorf("of 10 s, the accounts have %v and %v", got, idle.Credit())
	}
}

func TestWorkAboveTheLimitCanBeSavedFor(t *testing.T) {
	var c clock
	account := NewBudget(0.01, c.read).Account(1, 0, time.Millisecond)
	for ; c.now < time.Hour; c.now += time.Second {
		if _, ok := account.Reserve(2 * time.Second); ok {
			break
		}
	}
	if c.now < 200*time.Second || c.now > 201*time.Second {
		t.Errorf("2 s at 1%% were granted after %v", c.now)
	}
}

func TestASmallerBudgetLengthensPauses(t *testing.T) {
	for share, want := range map[float64]time.Duration{
		DefaultShare: 9 * time.Second, DefaultShare / 4: 36 * time.Second, 1: 9 * time.Second,
	} {
		var c clock
		backoff := NewBudget(share, c.read).Backoff(9, 0, time.Minute)
		for backoff.Pause(time.Second); !backoff.Due(); {
			c.now += time.Second
		}
		if c.now != want {
			t.Errorf("at a share of %g the pause is %v, want %v", share, c.now, want)
		}
	}
}

func TestTasksThatAlwaysAskLastGetTheirPart(t *testing.T) {
	const length, cost = 2 * time.Hour, time.Millisecond
	var c clock
	budget := NewBudget(DefaultShare, c.read)
	tasks, runs := make([]Backoff, 500), make([]int, 500)
	for i := range tasks {
		tasks[i] = budget.Task()
	}
	for ; c.now < length; c.now += time.Second {
		for i := range tasks {
			if tasks[i].Due() {
				budget.backoffs.Spend(cost)
				tasks[i].Pause(cost)
				runs[i]++
			}
		}
	}
	fair := DefaultShare * float64(length/cost) / float64(len(tasks))
	if least, most := slices.Min(runs), slices.Max(runs); float64(least) < 0.9*fair || float64(most) > 1.1*fair {
		t.Errorf("the tasks ran %d to %d times, want about %.0f", least, most, fair)
	}
}
