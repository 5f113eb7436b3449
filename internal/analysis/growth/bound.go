package growth

import (
	"math"
	"slices"
)

// Bound says how fast a series may be growing at its end. It is the evidence that
// clears a series, which the mere lack of a Steady verdict does not.
type Bound struct {
	// IsLevel is true if the floor stands still, as far as its noise shows.
	IsLevel bool
	// Rate is then the least at which it would have been seen to rise. Otherwise it is the rate that was seen.
	Rate float64
}

// MinBoundPoints is the length of the shortest stretch that gives a Bound.
const MinBoundPoints = 4

// leastSwingingPoints show the floor of a series that goes up and down.
const leastSwingingPoints = 10

// levelStretches are the parts of a series that may be skipped to find a level end.
var levelStretches = []float64{0.2, 0.35, 0.5, 0.67, 0.8}

// Limit bounds the growth of a series, and is false if that is too short. A rise
// below least does not count, and neither does a single step.
func Limit(series []Point, least float64) (Bound, bool) {
	const mostSkippedForRate = 0.5
	if len(series) < MinBoundPoints || length(series) <= 0 {
		return Bound{}, false
	}
	from := func(skipped float64) []Point {
		return series[min(IndexAt(series, series[0].Time+skipped*length(series)), len(series)-MinBoundPoints):]
	}
	warm := from(levelStretches[0])
	best, _ := LimitAll(warm, least)
	whole, doesSwing := trendOf(warm), swings(warm, least)
	for _, skipped := range levelStretches[1:] {
		end := from(skipped)
		if doesSwing && len(end) < leastSwingingPoints {
			break
		}
		// Stairs are level between their steps, and a slow climb is level over a short time.
		t := trendOf(end)
		longest, final := pauses(warm[:len(warm)-len(end)+1], least)
		hasStopped := whole.rise < 0 || final+length(end) > 2*longest && t.rise/length(end) < whole.rise/length(warm)/2
		bound := t.bound(end, least)
		if bound.IsLevel && hasStopped && (!best.IsLevel || bound.Rate < best.Rate) {
			best = bound
		} else if !best.IsLevel && !bound.IsLevel && skipped <= mostSkippedForRate {
			best = bound // the later rate says more
		}
	}
	return best, true
}

// LimitAll is Limit for a series that must be level from its start.
func LimitAll(series []Point, least float64) (Bound, bool) {
	if len(series) < MinBoundPoints || length(series) <= 0 {
		return Bound{}, false
	}
	t := trendOf(series)
	// What was freed once can make up for a slow climb.
	late := series[len(series)/2:]
	if -t.rise > max(least, t.noise) && !swings(series, least) && len(late) >= MinBoundPoints {
		return trendOf(late).bound(late, least), true
	}
	bound := t.bound(series, least)
	if !bound.IsLevel {
		level := withoutLargestStep(series)
		if rest := trendOf(level).bound(level, least); rest.IsLevel {
			return rest, true
		}
	}
	return bound, true
}

// swings is true if a series falls more than once.
func swings(series []Point, least float64) bool { return len(teeth(series, least)) > 1 }

// trend is how far a floor rises over a stretch, and how much of that may be chance.
type trend struct {
	rise, noise float64
	// breakout is how far the end lies above all of the first half.
	breakout float64
}

// trendOf compares the lowest points of the two halves. Each is about as far from
// the true floor as it is from the next lowest.
func trendOf(series []Point) (t trend) {
	middle := min(max(IndexAt(series, series[0].Time+length(series)/2), 2), len(series)-2)
	first, second := sortedValues(series[:middle]), sortedValues(series[middle:])
	t.rise = 2 * (second[0] - first[0])
	for _, half := range [][]float64{first, second} {
		t.noise += half[min(2, len(half)-1)] - half[0]
	}
	// A floor that swings down by chance can do so in the other half too.
	const swingPart = 3
	if swings(series, LargestFall(series)/swingPart) {
		t.noise = max(t.noise, -t.rise)
	}
	// Only what comes back is noise.
	t.noise = min(t.noise, 2*LargestFall(series))
	const lastPoints = 3
	end, _ := extremes(series[max(middle, len(series)-lastPoints):])
	t.breakout = end - first[len(first)-1]
	return t
}

func (t trend) bound(series []Point, least float64) Bound {
	span := length(series)
	if span <= 0 {
		return Bound{}
	}
	if t.rise > max(least, t.noise) || t.breakout > max(least, t.noise) {
		return Bound{Rate: max(t.rise, t.breakout) / span}
	}
	return Bound{IsLevel: true, Rate: max(least, max(0, t.rise)+t.noise) / span}
}

func sortedValues(series []Point) []float64 {
	values := make([]float64, len(series))
	for i, p := range series {
		values[i] = p.Value
	}
	slices.Sort(values)
	return values
}

// lasting lowers each point to the lowest that is still to come.
func lasting(series []Point) []Point {
	floor, lowest := slices.Clone(series), math.Inf(1)
	for i := len(floor) - 1; i >= 0; i-- {
		lowest = min(lowest, floor[i].Value)
		floor[i].Value = lowest
	}
	return floor
}

// pauses returns the longest time between two rises of a floor, and the time since the last.
func pauses(series []Point, least float64) (longest, final float64) {
	floor := lasting(series)
	const gainPart = 40 // a rise is at least one part in so many of the whole
	gain, mark, hasRisen := max(least/2, rise(floor)/gainPart), floor[0], false
	for _, p := range floor {
		if p.Value >= mark.Value+gain {
			if hasRisen {
				longest = max(longest, p.Time-mark.Time)
			}
			mark, hasRisen = p, true
		}
	}
	return longest, floor[len(floor)-1].Time - mark.Time
}

// withoutLargestStep takes out the largest lasting rise within a tenth of the time, if that is most of all there is.
func withoutLargestStep(series []Point) []Point {
	const stepTimePart, longestStepPart, mostOfRange = 10, 4, 0.7
	floor, from, to := lasting(series), 0, 0
	for i, j := 0, 0; i < len(series)-1; i++ {
		for j = max(j, i+1); j+1 < len(series) && series[j+1].Time-series[i].Time <= length(series)/stepTimePart; {
			j++
		}
		if rise(floor[i:j+1]) > rise(floor[from:to+1]) {
			from, to = i, j
		}
	}
	step := rise(floor[from : to+1])
	lowest, highest := extremes(series)
	if step < mostOfRange*(highest-lowest) || length(series[from:to+1]) > length(series)/longestStepPart {
		return series
	}
	level := slices.Clone(series)
	for i := from + 1; i < len(level); i++ {
		level[i].Value -= step
		if i < to {
			level[i].Value = level[from].Value
		}
	}
	return level
}
