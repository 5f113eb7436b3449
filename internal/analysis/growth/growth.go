// Package growth tells steady growth from the shapes that only resemble it:
// warm-up, a cache that fills, a collector's sawtooth and a single step.
//
// It judges the floor of a series, the lowest value of each stretch of time,
// because memory that comes back does not raise the floor. Nothing depends on the
// unit of time, so a hundred points in a second weigh as much as in a day.
package growth

import (
	"math"
	"slices"
)

// Point is one measurement. A series is in time order.
type Point struct{ Time, Value float64 }

// Shape is what a series does.
type Shape int

// The shapes. Only Steady is a leak.
const (
	TooShort Shape = iota
	Flat           // no rise that stands out from the noise
	Sawtooth       // what it gains, it gives back
	Uneven         // it rose in a step or two, or by fits
	Levelled       // it rose, and then slowed or stopped
	Steady
)

func (s Shape) String() string {
	return [...]string{"too short", "flat", "sawtooth", "uneven", "levelled", "steady"}[s]
}

// Verdict describes a series. All but its Shape is set for Steady only.
type Verdict struct {
	Shape Shape
	// From and To are the times between which it grew, at Rate per unit of time.
	From, To, Rate float64
	// Paused is the part of that time which does not count, because no work was done.
	Paused float64
	// Since is before From if it grew more slowly at first.
	Since float64
	// Confidence is 1 − p, where p is the chance that a random walk would rise so evenly.
	Confidence float64
}

// Rise returns the growth between From and To.
func (v Verdict) Rise() float64 { return v.Rate * (v.To - v.From - v.Paused) }

// MinPoints is the length of the shortest series that is judged.
const MinPoints = 8

const (
	// LeastConfidence is the least that a Steady series has.
	LeastConfidence = 0.98
	// noiseMargin times the usual change between two points is the least rise. Dumps
	// that drift against a collector's rhythm can fake a rise of one such change.
	noiseMargin = 2
	// A later window is preferred if its rate is speedUp times that of an earlier one.
	speedUp = 1.1
	// The early and the middle third of a steady floor each have leastPace of its rate.
	leastPace = 0.25
)

// window is the end of a series, from some part of its time on. What lies before
// is warm-up, or the time before a leak began.
type window struct {
	skipped float64
	// keptPace is the part of its early rate that the floor must keep late. A shorter
	// window shows less of a curve's bend, so it allows less.
	keptPace float64
	// looks multiplies the chance of a coincidence, for having tried several floors
	// and windows.
	looks float64
	// points is the fewest that it must hold.
	points int
}

var windows = []window{{0.2, 0.6, 4, 6}, {0.5, 0.78, 30, 10}, {0.67, 0.88, 80, 25}}

// stretchCounts are the ways to cut a window. A stretch must hold a whole tooth of
// a sawtooth, or a whole stair, and their length is not known.
var stretchCounts = []int{13, 9, 7, 5}

// Judge returns the shape of a series. A rise below least does not count.
func Judge(series []Point, least float64) Verdict {
	if len(series) < MinPoints || length(series) <= 0 {
		return Verdict{Shape: TooShort}
	}
	shape := Flat
	if lowest, highest := extremes(series); highest-lowest < least {
		return Verdict{Shape: shape}
	}
	var steady Verdict
	for _, w := range windows {
		first := IndexAt(series, series[0].Time+w.skipped*length(series))
		if len(series)-first < w.points {
			break
		}
		verdict := w.judge(series, first, least)
		// A later window is preferred only for a leak that began late, or sped up.
		if verdict.Shape == Steady && verdict.Rate > speedUp*steady.Rate {
			verdict.From = onset(series, verdict)
			verdict.Since = verdict.From
			if steady.Shape == Steady {
				verdict.Since = min(verdict.From, steady.Since)
			}
			steady = verdict
		}
		shape = max(shape, verdict.Shape)
	}
	switch shape {
	case Steady:
		return steady
	case Flat:
		shape = shapeOfLevel(series, least)
	}
	return Verdict{Shape: shape}
}

// JudgeLine judges three or more exact readings, too few to have a floor. They are Steady
// only if each rise is in proportion to its time. The caller weighs the Confidence.
func JudgeLine(series []Point, least float64) Verdict {
	if len(series) < 3 || rise(series) < least {
		return Verdict{Shape: Flat}
	}
	rate := rateOf(series)
	const slowest, slowestAtEnd, fastest = 0.5, 0.7, 2
	for i := 1; i < len(series); i++ {
		pace := rateOf(series[i-1:i+1]) / rate
		if pace < slowest || pace > fastest || i == len(series)-1 && pace < slowestAtEnd {
			return Verdict{Shape: Uneven}
		}
	}
	from, to := series[0].Time, series[len(series)-1].Time
	return Verdict{
		Shape: Steady, From: from, Since: from, To: to, Rate: rate, Confidence: 1 - chanceOfSuchARise(series),
	}
}

// judge returns the surest verdict of any floor of series[first:].
func (w window) judge(series []Point, first int, least float64) Verdict {
	inside := series[first:]
	best := Verdict{Shape: Flat}
	if lowest, _ := extremes(inside); inside[len(inside)-1].Value-lowest < least {
		return best
	}
	least = max(least, noiseMargin*usualChange(inside))
	for _, floor := range floors(inside) {
		verdict := w.judgeFloor(floor, least)
		verdict.From, verdict.To = inside[0].Time, inside[len(inside)-1].Time
		if verdict.Shape > best.Shape || verdict.Shape == Steady && verdict.Confidence > best.Confidence {
			best = verdict
		}
	}
	switch {
	case best.Shape != Steady:
	case hasStopped(inside, best.Rate, length(series)),
		w != windows[0] && isSettling(series, first, best):
		best.Shape = Levelled
	case isLastTooth(series, best):
		best.Shape = Sawtooth
	}
	return best
}

func (w window) judgeFloor(floor []Point, least float64) Verdict {
	if rise(floor) < least {
		return Verdict{Shape: Flat}
	}
	floor = withoutSteps(floor)
	rate := rateOf(floor)
	early, middle, late := rateOfThird(floor, 0), rateOfThird(floor, 1), rateOfThird(floor, 2)
	verdict := Verdict{Shape: Steady, Rate: rate, Confidence: 1 - w.looks*chanceOfSuchARise(floor)}
	switch {
	case rise(floor) < least || min(early, middle) < leastPace*rate || isMostlyTwoRises(floor):
		verdict.Shape = Uneven
	case late < w.keptPace*early || late < w.keptPace*middle:
		verdict.Shape = Levelled
	case verdict.Confidence < LeastConfidence:
		verdict.Shape = Uneven
	}
	return verdict
}

// shapeOfLevel returns the shape of a series whose floor does not rise after the warm-up.
func shapeOfLevel(series []Point, least float64) Shape {
	lowest, highest := extremes(series[len(series)/2:])
	switch {
	case lowest-series[0].Value >= max(least, highest-lowest):
		return Levelled
	case highest-lowest >= max(least, 2*noiseMargin*usualChange(series)) &&
		len(teeth(series, (highest-lowest)/2)) > 1:
		return Sawtooth
	}
	return Flat
}

// Slope returns the median of the slopes between all pairs of points, which a few
// stray points cannot move. It is meant for short series.
func Slope(series []Point) float64 {
	var slopes []float64
	for i, a := range series {
		for _, b := range series[i+1:] {
			if b.Time > a.Time {
				slopes = append(slopes, (b.Value-a.Value)/(b.Time-a.Time))
			}
		}
	}
	return median(slopes)
}

// FloorSlope returns the rate at which the floor of a series rises between two
// times, steadily or not.
func FloorSlope(series []Point, from, to float64) float64 {
	series = Between(series, from, to)
	if len(series) < 2 {
		return 0
	}
	return Slope(lowestOfEach(series, leastFloorPoints))
}

// Between returns the points from one time to a later one, both included.
func Between(series []Point, from, to float64) []Point {
	return series[IndexAt(series, from):IndexAt(series, math.Nextafter(to, math.Inf(1)))]
}

// median returns the middle of values, which it sorts in place.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
