package allocator

import (
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/pace"
)

const costShare = 0.01

// spend asks for a walk ten times a second, and returns what those granted cost.
func spend(length time.Duration, bytes int64, cost time.Duration) (spent time.Duration) {
	var now time.Duration
	account := newAccount(pace.NewBudget(costShare, func() time.Duration { return now }))
	var last walkCost
	for ; now < length; now += 100 * time.Millisecond {
		if settle, ok := account.Reserve(last.expected(bytes)); ok {
			settle(cost)
			last, spent = walkCost{cost, bytes}, spent+cost
		}
	}
	return spent
}

func TestWalksTakeTheirShareWhateverTheyCost(t *testing.T) {
	const length = time.Hour
	for _, cost := range []time.Duration{5 * time.Millisecond, 200 * time.Millisecond, 2 * time.Second} {
		if share := float64(spend(length, 1<<30, cost)) / float64(length); share < 0.9*costShare || share > 1.1*costShare {
			t.Errorf("walks of %v took %.2f%% of the time", cost, 100*share)
		}
	}
}

func TestShortRecordingWalksOnlySmallHeaps(t *testing.T) {
	if spent := spend(time.Second, 256<<20, 40*time.Millisecond); spent != 0 {
		t.Errorf("%v went on a large heap", spent)
	}
	if spend(time.Millisecond, 4<<20, time.Millisecond) == 0 {
		t.Error("a small heap was not walked in the first dump")
	}
}
