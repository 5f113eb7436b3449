package allocator

import (
	"time"

	"github.com/memcensus/memcensus/internal/pace"
)

const (
	// weight is that of the walks in the CPU budget.
	weight = 1
	// firstCredit pays for a few small heaps, and is too little to slow a short program.
	firstCredit = 2 * time.Millisecond
	// maxCredit is what a quiet spell can save up, unless one walk needs more.
	maxCredit = 250 * time.Millisecond

	// What a first walk is expected to cost.
	baseCost   = 100 * time.Microsecond
	costPerMiB = 150 * time.Microsecond
)

// newAccount opens the account that pays for walks. A walk must be saved for beforehand, so a short
// recording never makes a long one.
func newAccount(budget *pace.Budget) *pace.Account {
	return budget.Account(weight, firstCredit, maxCredit)
}

// walkCost is the CPU time that a walk of some size took.
type walkCost struct {
	cpu   time.Duration
	bytes int64
}

// expected scales the cost up to a heap that has grown. The zero walkCost gives a guess.
func (c walkCost) expected(bytes int64) time.Duration {
	if c.cpu == 0 {
		c.cpu = baseCost
	}
	return c.cpu + time.Duration(max(0, bytes-c.bytes)>>20)*costPerMiB
}
