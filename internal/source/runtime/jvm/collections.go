package jvm

import (
	"fmt"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	maxCollectors = 8
	// The numbers of two of them, where the heap has generations.
	youngCollector, fullCollector = 0, 1
	// longestRun, some 36 years, keeps the sums of a damaged file's times in range.
	longestRun = 1 << 60
)

// collector is the state of one kind of collection. Times count from the JVM's start.
type collector struct {
	count              int64
	total, entry, exit time.Duration
}

// collections is the history of a JVM's garbage collections. It turns changes of the counters into events.
type collections struct {
	seen [maxCollectors]collector
	// lookedAt is when the counters were last read, on the recording's clock.
	lookedAt time.Duration
	looked   bool
	count    int64
	paused   time.Duration
	// afterGC is what the last collection left, and live what the last full one did.
	afterGC, live model.Amount
}

var collectorCounters = func() (names [maxCollectors]struct{ name, count, total, entry, exit string }) {
	for i := range names {
		n, prefix := &names[i], fmt.Sprintf("sun.gc.collector.%d.", i)
		n.name, n.count, n.total = prefix+"name", prefix+"invocations", prefix+"time"
		n.entry, n.exit = prefix+"lastEntryTime", prefix+"lastExitTime"
	}
	return names
}()

// serialCompactsEvery is MarkSweepAlwaysCompactCount.
const serialCompactsEvery = 4

// mayHaveLeftGarbage reports whether the last full collection may have left dead objects.
// The serial collector does so, up to a twentieth of the old generation, except in every fourth.
func mayHaveLeftGarbage(c *hsperf.Counters) bool {
	count, _ := c.Number(collectorCounters[fullCollector].count)
	return c.Text("sun.gc.policy.name") == "Copy:MSC" && count%serialCompactsEvery != 0
}

// update returns the collections that have ended since the last call. The counters
// time only the latest of each kind; those before it become one event.
func (l *collections) update(c *hsperf.Counters, recordingStart time.Time, now time.Duration) (events []model.Event) {
	frequency, _ := c.Number("sun.os.hrt.frequency")
	began, _ := c.Number("sun.rt.createVmBeginTime")
	if frequency <= 0 {
		return nil
	}
	ticks := func(name string) time.Duration {
		value, _ := c.Number(name)
		return time.Duration(min(max(float64(value)*(float64(time.Second)/float64(frequency)), 0), longestRun))
	}
	origin := time.UnixMilli(began).Sub(recordingStart)
	if !l.looked {
		l.lookedAt = origin
	}
	changed, running, fullBefore := false, false, l.seen[fullCollector].count
	for i, names := range collectorCounters {
		count, _ := c.Number(names.count)
		before, current := l.seen[i], collector{count, ticks(names.total), ticks(names.entry), ticks(names.exit)}
		if current.count <= before.count {
			continue
		}
		if current.exit < current.entry {
			running = true
			continue
		}
		l.seen[i], changed = current, true
		l.count += current.count - before.count
		l.paused += current.total - before.total

		name := strings.TrimSuffix(c.Text(names.name), " pauses")
		last := model.Event{
			Kind: model.EventGC, Name: name, Time: origin + current.entry, Duration: current.exit - current.entry,
		}
		last.Meaning = wellknown.CollectionMeaning(name) // the counters say no more than the collector's name
		if earlier := current.count - before.count - 1; earlier > 0 && l.lookedAt >= 0 {
			duration := max(0, current.total-before.total-last.Duration)
			at := max(0, min(l.lookedAt, last.Time-duration))
			untimed := last
			untimed.Name = fmt.Sprintf("%s (%d, time unknown)", name, earlier)
			untimed.Time, untimed.Duration = at, duration
			events = append(events, untimed)
		}
		if last.Time >= 0 {
			events = append(events, last)
		}
	}
	if changed && !running {
		l.afterGC = model.Known(readHeap(c).outsideEden)
		full := l.seen[fullCollector]
		if full.count > fullBefore && full.exit >= l.seen[youngCollector].exit && !mayHaveLeftGarbage(c) {
			l.live = l.afterGC
		}
	}
	l.lookedAt, l.looked = now, true
	return events
}
