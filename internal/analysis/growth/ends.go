package growth

import "math"

// onset follows a steady floor back from its window, for as long as it keeps to its line.
func onset(series []Point, steady Verdict) float64 {
	const slackPart = 4 // of the rise in one stretch
	stretch := (steady.To - steady.From) / leastFloorPoints
	aboveLine := func(p Point) float64 { return p.Value - steady.Rate*p.Time }
	first := IndexAt(series, steady.From)
	line, slack := math.Inf(1), steady.Rate*stretch/slackPart
	for _, p := range series[first:IndexAt(series, steady.From+stretch)] {
		line = min(line, aboveLine(p))
	}
	for i := first - 1; i >= 0 && series[first].Time-series[i].Time <= stretch; i-- {
		if aboveLine(series[i]) < line-slack {
			break
		}
		if aboveLine(series[i]) <= line+slack {
			first = i
		}
	}
	return series[first].Time
}

// hasStopped notices a climb that ended shortly before the series did, which the
// last stretch of a floor would hide. The final pause must be a good part of the
// whole time, and much longer than any before it.
func hasStopped(series []Point, rate, wholeTime float64) bool {
	const leastPause, longerBy, gainPart = 0.1, 2.5, 50
	gain := rate * length(series) / gainPart
	mark, longest := series[0], 0.0
	for i, p := range series {
		if i == 0 || p.Value < mark.Value+gain {
			continue
		}
		// The time between two points is no pause.
		if series[i-1] != mark {
			longest = max(longest, p.Time-mark.Time)
		}
		mark = p
	}
	pause := series[len(series)-1].Time - mark.Time
	return pause > leastPause*wholeTime && pause > longerBy*longest
}

// isSettling notices the creep that follows a far larger climb, as when a cache that
// has just filled begins to evict, and its allocator fragments a little.
func isSettling(series []Point, first int, steady Verdict) bool {
	const part, startPart = 0.1, 10
	// The first tenth is the program's start, and no part of the climb.
	start := IndexAt(series, series[0].Time+length(series)/startPart)
	lowest, _ := extremes(series[first:])
	return steady.Rise() < part*(lowest-series[start].Value)
}

// tooth is a climb and the fall that ends it.
type tooth struct{ start, peak, trough Point }

// LargestFall returns the most that a series lies below an earlier point.
func LargestFall(series []Point) (fall float64) {
	peak := series[0].Value
	for _, p := range series {
		if p.Value > peak {
			peak = p.Value
		} else if peak-p.Value > fall {
			fall = peak - p.Value
		}
	}
	return fall
}

// teeth returns the climbs that end in a fall of more than height.
func teeth(series []Point, height float64) []tooth {
	var all []tooth
	current, falling := tooth{series[0], series[0], series[0]}, false
	for _, p := range series {
		switch {
		case falling && p.Value < current.trough.Value:
			current.trough = p
		case falling && p.Value > current.trough.Value+height/2:
			all = append(all, current)
			current, falling = tooth{start: current.trough, peak: p}, false
		case falling:
		case p.Value > current.peak.Value:
			current.peak = p
		case p.Value < current.peak.Value-height:
			current.trough, falling = p, true
		}
	}
	if falling {
		all = append(all, current)
	}
	return all
}

// isLastTooth reports whether a climb repeats an earlier one that was given back. A
// spike at start-up is too brief to count as one.
func isLastTooth(series []Point, climb Verdict) bool {
	// A tooth falls by one part in heightPart of the climb. It ends in the first part of the climb's
	// time, one in earlyPart, or before, and lasts for one in widthPart of that time.
	const heightPart, earlyPart, widthPart = 3, 4, 5
	all := teeth(series, climb.Rise()/heightPart)
	if len(all) == 0 {
		return false
	}
	last, span := all[len(all)-1], climb.To-climb.From
	return last.peak.Time < climb.From+span/earlyPart && last.peak.Time-last.start.Time > span/widthPart
}
