package findings

import (
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/analysis/growth"
)

// A leak grows with the work that a program does, so a level stretch while it idles clears nothing.

const (
	// startUp is the time in which a process may do anything, in seconds.
	startUp = 3
	// idleShare is the part of a core that timers, a runtime's own threads and memcensus's own requests may take.
	idleShare = 0.006
	// A recording is cut into stretches of a second, but into no fewer or more than these.
	fewestStretches, mostStretches = 16, 40
	// A process is quiet below one part in quietPart of its usual CPU share. It is idle below one
	// in idlePart, and busy above so many times that share.
	quietPart, idlePart = 3, 4
	// A quiet run is long from one part in longRunPart of the recording. A short time is one in shortPart.
	longRunPart, shortPart = 5, 8
)

// workClock measures time by the work that a process does. It runs at the real rate while
// the process is as busy as usual, and slows down with it.
type workClock struct {
	// ticks has its reading at some times. It is nil if the process never slowed down.
	ticks []growth.Point
	// slowsAt is when it last did, and isIdle is true if it has next to stopped at the end.
	slowsAt float64
	isIdle  bool
}

// newWorkClock makes a clock from the CPU time in the dumps. Without that, it keeps the real time.
func newWorkClock(seen []sighting, requests [][2]float64) (c workClock) {
	first, span := seen[0].time, seen[len(seen)-1].time-seen[0].time
	count := int(min(max(span, fewestStretches), mostStretches))
	width := span / float64(count)
	shares := cpuShares(seen, requests, count)
	skipped := int(min(startUp, span/warmUpPart) / width)
	if shares == nil {
		return c
	}
	usual, mostlyIdles := usualShare(shares[skipped:])
	isQuiet := func(share float64) bool { return share < usual/quietPart }

	// A program that works in bursts is quiet between them, and may end so.
	weights, longest := slices.Repeat([]float64{1}, count), 0
	for start := skipped; start < count; start++ {
		// One that has worked without a break until now may do a chore while it idles.
		end := endOfQuiet(shares, start, isQuiet, longest <= 1 && start >= skipped+count/shortPart)
		run := end - start
		// A process may work once more as it shuts down.
		isLast := count-end <= min(run, max(2, count/shortPart))
		if run >= count/longRunPart && (start > skipped || mostlyIdles) || isLast && run > longest {
			share := medianOf(shares[(start+end)/2 : end])
			c.ticks, c.slowsAt = []growth.Point{{Time: first, Value: first}}, first+float64(start)*width
			c.isIdle = isLast && share < min(idleShare, usual/idlePart)
			for i := start; i < end || isLast && i < count; i++ {
				weights[i] = min(1, shares[i]/usual)
				if i >= end {
					weights[i] = share / usual
				}
			}
			if isLast {
				break
			}
		}
		longest, start = max(longest, end-start), end
	}
	for i := 0; i < count && c.ticks != nil; i++ {
		tick := growth.Point{Time: first + float64(i+1)*width, Value: c.ticks[i].Value + weights[i]*width}
		c.ticks = append(c.ticks, tick)
	}
	return c
}

// endOfQuiet returns the end of the quiet stretches from start on. With overChores it
// passes over one or two busy ones, if they lie between longer quiet runs.
func endOfQuiet(shares []float64, start int, isQuiet func(float64) bool, overChores bool) int {
	const longestChore = 2
	end := start
	for end < len(shares) && isQuiet(shares[end]) {
		end++
	}
	chore := slices.IndexFunc(shares[end:], isQuiet)
	if overChores && chore > 0 && chore <= longestChore && end-start > chore {
		if further := endOfQuiet(shares, end+chore, isQuiet, true); further-end >= 2*chore {
			return further
		}
	}
	return end
}

// cpuShares returns the part of a core that a process took in each of count equal
// stretches, or nil. It leaves out the collections that we asked for.
func cpuShares(seen []sighting, requests [][2]float64, count int) []float64 {
	// aftermath allows for a request that ends just after its own dump has begun.
	const aftermath = 0.025
	first := seen[0].time
	width := (seen[len(seen)-1].time - first) / float64(count)
	used, watched, withOurs := make([]float64, count), make([]float64, count), make([]float64, count)
	for i := 1; i < len(seen); i++ {
		from, to := seen[i-1], seen[i]
		if !from.cpu.IsKnown() || !to.cpu.IsKnown() {
			return nil
		}
		next := sort.Search(len(requests), func(i int) bool { return requests[i][1]-aftermath > from.time })
		isOwn := next == len(requests) || requests[next][0] >= to.time
		share := float64(max(0, to.cpu.OrZero()-from.cpu.OrZero())) / 1e9 / (to.time - from.time)
		for n := int((from.time - first) / width); n < count && first+float64(n)*width < to.time; n++ {
			overlap := min(to.time, first+float64(n+1)*width) - max(from.time, first+float64(n)*width)
			withOurs[n] += share * overlap / width
			if isOwn {
				used[n], watched[n] = used[n]+share*overlap, watched[n]+overlap
			}
		}
	}
	for n := range used {
		const leastWatchedPart = 10
		if watched[n] > width/leastWatchedPart {
			used[n] /= watched[n]
		} else if n > 0 {
			used[n] = min(used[n-1], withOurs[n])
		}
	}
	return used
}

// usualShare returns the CPU share of the first half of the time, unless the process idled then and at the end.
func usualShare(shares []float64) (usual float64, mostlyIdles bool) {
	usual = medianOf(shares[:len(shares)/2])
	busy := slices.DeleteFunc(slices.Clone(shares), func(share float64) bool { return share <= idlePart*usual })
	if usual < idleShare && len(busy) > 1 && medianOf(shares[len(shares)*3/4:]) < idleShare {
		return medianOf(busy), true
	}
	return usual, false
}

func medianOf(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (c *workClock) hasSlowed() bool { return c.ticks != nil }

// convert puts a series on this clock. Of the points of an idle stretch it keeps the first.
// times has the moment of each point that is left.
func (c *workClock) convert(points []growth.Point) (converted []growth.Point, times []float64) {
	for i, p := range points {
		at := growth.ValueAt(c.ticks, p.Time)
		if n := len(converted); n == 0 || at-converted[n-1].Time > (p.Time-points[i-1].Time)/2 {
			converted, times = append(converted, growth.Point{Time: at, Value: p.Value}), append(times, p.Time)
		}
	}
	return converted, times
}

// sawEnough is true if the process worked for half of its time, or for long enough by any measure.
func (c *workClock) sawEnough() bool {
	const enough = 12
	first, last := c.ticks[0], c.ticks[len(c.ticks)-1]
	return last.Value-first.Value >= min(enough, (last.Time-first.Time)/2)
}

// judge is growth.Judge, for a series that may have stopped only because the work did.
func (c *workClock) judge(points []growth.Point, least float64) growth.Verdict {
	verdict := growth.Judge(points, least)
	if verdict.Shape == growth.Steady || verdict.Shape == growth.TooShort ||
		!c.hasSlowed() || !c.sawEnough() || c.gaveBack(points) {
		return verdict
	}
	converted, times := c.convert(points)
	onWork := growth.Judge(converted, least)
	if onWork.Shape != growth.Steady {
		return verdict
	}
	// A program that loads its data and then serves has not wound down: it works on, and does not grow.
	last := points[len(points)-1].Time
	expected := onWork.Rate * (growth.ValueAt(c.ticks, last) - growth.ValueAt(c.ticks, c.slowsAt))
	if !c.isIdle && last > c.slowsAt && points[len(points)-1].Value-valueFrom(points, c.slowsAt) < mostOfRate*expected {
		return verdict
	}
	worked := onWork.To - onWork.From
	for _, moment := range []*float64{&onWork.From, &onWork.To, &onWork.Since} {
		*moment = times[growth.IndexAt(converted[:len(times)-1], *moment)]
	}
	onWork.Paused = onWork.To - onWork.From - worked
	return onWork
}

// valueFrom returns the value of the first point that is not before a time, or else of the last.
func valueFrom(points []growth.Point, time float64) float64 {
	return points[growth.IndexAt(points[:len(points)-1], time)].Value
}

// gaveBack is true if most of what a series gained under load went once the load had, as a backlog does.
func (c *workClock) gaveBack(points []growth.Point) bool {
	const mostKeptPart = 4
	start := valueFrom(points, points[0].Time+(c.slowsAt-points[0].Time)/warmUpPart)
	before := start
	for _, p := range points {
		if p.Time <= c.slowsAt && p.Time > (points[0].Time+c.slowsAt)/2 {
			before = max(before, p.Value)
		}
	}
	return before > start && points[len(points)-1].Value < start+(before-start)/mostKeptPart
}

// limit is growth.Limit, over the time in which the process worked.
func (c *workClock) limit(points []growth.Point, least float64) (growth.Bound, bool) {
	if len(points) == 0 || !c.hasSlowed() || c.gaveBack(points) {
		return growth.Limit(points, least)
	}
	// What grows with no work at all is no less a leak.
	if bound, ok := growth.LimitAll(pointsFrom(points, c.slowsAt), least); ok && !bound.IsLevel {
		return bound, true
	}
	if converted, _ := c.convert(points); c.sawEnough() && len(converted) >= 2*growth.MinBoundPoints {
		return growth.Limit(converted, least)
	}
	warm := c.ticks[0].Time + min(startUp, (c.ticks[len(c.ticks)-1].Time-c.ticks[0].Time)/warmUpPart)
	return growth.LimitAll(pointsFrom(points, warm), least)
}

// pointsFrom returns the points that are not before a time.
func pointsFrom(points []growth.Point, time float64) []growth.Point {
	return points[growth.IndexAt(points, time):]
}
