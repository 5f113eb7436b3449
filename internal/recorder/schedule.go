package recorder

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
)

// Deep reads are paid for from a credit that grows with time. A read may run it
// into debt, and the next one then waits, so the larger a target is, the more
// rarely it is held up. Each kind of dump leaves a reserve for the more valuable
// kinds, and a peak that has just formed may take all that there is.
const (
	fullCredit      = 400 * time.Millisecond
	climbingReserve = 380 * time.Millisecond
	periodicReserve = 150 * time.Millisecond
	// dumpWeight is the weight of the dumps' account in the CPU budget.
	dumpWeight = 2
	// smallPeakPause times a dump's cost must pass before the next slightly higher peak.
	smallPeakPause = 200
)

// plan is the trigger and the detail of a dump that is due.
type plan struct {
	trigger model.Trigger
	detail  model.Detail
}

// schedule decides when a dump is due and how deep it may go. It has no clock of
// its own.
type schedule struct {
	interval, detailPeriod time.Duration
	maxDetail              model.Detail
	account                *pace.Account

	// credit is that of the account at the last poll, which came at creditedAt.
	credit, creditedAt time.Duration
	nextPeriodic       time.Duration
	nextDetailed       time.Duration
	nextSmallPeak      time.Duration
	// highest is the largest footprint of a deep dump so far.
	highest  int64
	previous source.Estimate
	// climbing is true if the last poll was above the one before, so that the next may show a peak.
	climbing bool
}

func newSchedule(config *Config, budget *pace.Budget) *schedule {
	return &schedule{
		interval: config.DumpInterval, maxDetail: config.Detail, detailPeriod: config.DetailPeriod,
		account: budget.Account(dumpWeight, fullCredit, fullCredit), credit: fullCredit,
	}
}

// next returns the dump that is due after a poll, if any.
func (s *schedule) next(now time.Duration, estimate source.Estimate) (plan, bool) {
	s.credit, s.creditedAt = s.account.Credit(), now
	peak := s.peakIsDue(estimate)
	s.previous = estimate

	switch {
	case now >= s.nextPeriodic:
		s.nextPeriodic = now - now%s.interval + s.interval
		if peak || now >= s.nextDetailed && s.credit > periodicReserve {
			return plan{model.Periodic, s.maxDetail}, true
		}
		return plan{model.Periodic, s.affordable()}, true
	case peak && estimate.Footprint > s.highest:
		return plan{model.Peak, s.maxDetail}, true
	case peak:
		// Only the ceiling is above the mark, so a light look comes first.
		return plan{model.Peak, min(model.Light, s.maxDetail)}, true
	}
	return plan{}, false
}

func (s *schedule) affordable() model.Detail {
	if s.credit > periodicReserve {
		return min(model.Light, s.maxDetail)
	}
	return model.Background
}

// rise is how far a footprint must lie above the highest so far to be worth a dump.
type rise struct{ percent, bytes int64 }

var (
	doubling      = rise{100, 16 << 20}
	whileClimbing = rise{25, 4 << 20}
	soonAfterPeak = rise{10, 1 << 20}
	smallPeak     = rise{1, 64 << 10}
)

// climbingPart is the part of itself by which the estimate must have grown since the last poll to be climbing.
const climbingPart = 500

func (s *schedule) peakIsDue(estimate source.Estimate) bool {
	above := func(bytes int64, by rise) bool { return bytes > s.highest+s.highest/100*by.percent+by.bytes }
	s.climbing = estimate.Ceiling > s.previous.Ceiling+s.previous.Ceiling/climbingPart
	switch {
	case above(estimate.Footprint, doubling):
		// Whatever the debt: doublings are few, and their costs add up to twice the last.
		return true
	case s.climbing:
		return s.credit > climbingReserve && above(estimate.Ceiling, whileClimbing)
	case s.creditedAt < s.nextSmallPeak:
		return s.credit > 0 && above(estimate.Ceiling, soonAfterPeak)
	}
	return s.credit > 0 && above(estimate.Ceiling, smallPeak)
}

// isPeak reports whether a footprint is the highest so far.
func (s *schedule) isPeak(footprint int64) bool { return footprint > s.highest }

// spend accounts for the CPU time of a dump.
func (s *schedule) spend(cost time.Duration) {
	s.account.Spend(cost)
	s.credit -= cost
	s.nextSmallPeak = s.creditedAt + min(smallPeakPause*cost, s.interval)
}

// taken notes a dump that goes into the recording.
func (s *schedule) taken(dump *model.Dump, footprint int64) {
	if dump.Detail >= s.maxDetail {
		s.highest = max(s.highest, footprint)
		s.nextDetailed = dump.Time + s.detailPeriod - s.interval/2
	}
}

// hastenDetail makes the next periodic dump a detailed one, if the cost allows.
func (s *schedule) hastenDetail() { s.nextDetailed = 0 }
