package recorder

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// timelinePoints is roughly how many polls are kept for each doubling of a
// recording's length, until there is one a dump interval.
const timelinePoints = 500

// timeline thins the polls. It keeps the highest of each stretch, so no peak is
// lost, and nothing while the footprint stands still.
type timeline struct {
	longest time.Duration // of a stretch

	open       bool
	stretchEnd time.Duration
	highest    model.Poll
	lastKept   int64
}

func (t *timeline) add(poll model.Poll, keep func(model.Poll)) {
	if !t.open || poll.Footprint > t.highest.Footprint {
		t.highest = poll
	}
	t.open = true
	if poll.Time >= t.stretchEnd {
		t.close(keep)
		t.stretchEnd = poll.Time + min(poll.Time/timelinePoints, t.longest)
	}
}

func (t *timeline) close(keep func(model.Poll)) {
	if t.open && t.highest.Footprint != t.lastKept {
		keep(t.highest)
		t.lastKept = t.highest.Footprint
	}
	t.open = false
}
