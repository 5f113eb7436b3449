package glibc

import "time"

const (
	// costShare is the part of a core that the walks of a recording take over time.
	costShare = 0.01
	// firstCredit pays for a few small heaps, and is too little to slow a short program.
	firstCredit = 2 * time.Millisecond
	// maxCredit is what a quiet spell can save up, unless one walk needs more.
	maxCredit = 250 * time.Millisecond

	// What a first walk is expected to cost.
	baseCost   = 100 * time.Microsecond
	costPerMiB = 150 * time.Microsecond
)

// ration pays for walks from a credit that grows with time. A walk must be saved
// for beforehand, so a short recording never makes a long one.
type ration struct {
	credit     time.Duration
	creditedAt time.Duration
	// dearest is the highest cost that has been asked for.
	dearest time.Duration
}

// reserve takes the expected cost of a walk from the credit, if that covers it.
func (r *ration) reserve(now, cost time.Duration) bool {
	r.dearest = max(r.dearest, cost)
	r.credit = min(maxCredit+r.dearest, r.credit+time.Duration(float64(now-r.creditedAt)*costShare))
	r.creditedAt = now
	if cost > r.credit {
		return false
	}
	r.credit -= cost
	return true
}

// settle replaces the cost that was reserved with the measured one.
func (r *ration) settle(reserved, cost time.Duration) { r.credit += reserved - cost }

// price is what a walk of some size cost.
type price struct {
	cost  time.Duration
	bytes int64
}

// expected scales the price up to a heap that has grown. The zero price gives a guess.
func (p price) expected(bytes int64) time.Duration {
	if p.cost == 0 {
		p.cost = baseCost
	}
	return p.cost + time.Duration(max(0, bytes-p.bytes)>>20)*costPerMiB
}
