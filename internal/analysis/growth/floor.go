package growth

import (
	"math"
	"slices"
	"sort"
)

func rise(series []Point) float64   { return series[len(series)-1].Value - series[0].Value }
func length(series []Point) float64 { return series[len(series)-1].Time - series[0].Time }
func rateOf(series []Point) float64 { return rise(series) / length(series) }

// IndexAt returns the index of the first point that is not before a time, or len(series).
func IndexAt(series []Point, time float64) int {
	return sort.Search(len(series), func(i int) bool { return series[i].Time >= time })
}

func extremes(series []Point) (lowest, highest float64) {
	lowest, highest = series[0].Value, series[0].Value
	for _, p := range series {
		if p.Value < lowest {
			lowest = p.Value
		} else if p.Value > highest {
			highest = p.Value
		}
	}
	return lowest, highest
}

// usualChange is the median distance between neighbours.
func usualChange(series []Point) float64 {
	return median(ofNeighbours(series, func(pair []Point) float64 { return math.Abs(rise(pair)) }))
}

// ofNeighbours measures each pair of neighbouring points.
func ofNeighbours(series []Point, measure func(pair []Point) float64) []float64 {
	values := make([]float64, len(series)-1)
	for i := range values {
		values[i] = measure(series[i : i+2])
	}
	return values
}

// LeastRise returns the least rise for a series that keeps its value between rare readings,
// which Judge takes for calm. It raises least above the falls, if there are more than a few.
func LeastRise(series []Point, least float64) float64 {
	const few = 3
	var falls []float64
	for i := 1; i < len(series); i++ {
		if fall := series[i-1].Value - series[i].Value; fall > least {
			falls = append(falls, fall)
		}
	}
	if len(falls) <= few {
		return least
	}
	return noiseMargin * median(falls)
}

// Smooth returns the running median of a series, over about a tenth of its points.
// It takes out stray points, and keeps steps and bends as they are.
func Smooth(series []Point) []Point {
	smooth := slices.Clone(series)
	var near []float64
	for i := range series {
		const reachPart = 20
		reach := min(len(series)/reachPart, i, len(series)-1-i)
		near = near[:0]
		for _, p := range series[i-reach : i+reach+1] {
			near = append(near, p.Value)
		}
		smooth[i].Value = median(near)
	}
	return smooth
}

// leastFloorPoints gives four rises, so that three steps are not yet a trend. The
// troughs of a sawtooth are better evidence, and one fewer will do.
const leastFloorPoints = 5

// floors returns the lower edge of a series, drawn in several ways.
func floors(series []Point) [][]Point {
	var all [][]Point
	for _, count := range stretchCounts {
		if floor := lowestOfEach(series, count); len(floor) >= leastFloorPoints && len(series) >= 2*count {
			all = append(all, floor)
		}
	}
	// A series is calm if it never falls by one part in calmPart of its rise. A floor must span leastCover of it.
	const calmPart, leastCover = 10, 0.6
	fall := LargestFall(series)
	isCalm := fall < rise(series)/calmPart
	// A short series that is calm is its own floor.
	if len(series) < 2*stretchCounts[0] && isCalm {
		all = append(all, series)
	}
	// Of a short one that is not, the middle is better known than the floor.
	if len(series) >= 3*leastFloorPoints && len(series) < 4*stretchCounts[0] && !isCalm {
		all = append(all, middleOfEach(series, leastFloorPoints))
	}
	var troughs []Point
	for _, t := range teeth(series, fall/2) {
		troughs = append(troughs, t.trough)
	}
	covers := func(floor []Point, fewest int) bool {
		return len(floor) >= fewest && len(floor) < 2*stretchCounts[0] && length(floor) > length(series)*leastCover
	}
	if covers(troughs, leastFloorPoints-1) {
		all = append(all, troughs)
	}
	if feet := feetOfStairs(series); covers(feet, leastFloorPoints-1) && isCalm {
		all = append(all, feet)
	}
	return all
}

// feetOfStairs returns the last point before each jump.
func feetOfStairs(series []Point) (feet []Point) {
	const jumpPart = 30 // of the whole rise
	jump, jumping := rise(series)/jumpPart, false
	for i := 1; i < len(series); i++ {
		was := jumping
		jumping = rise(series[i-1:i+1]) > jump
		if jumping && !was {
			feet = append(feet, series[i-1])
		}
	}
	return feet
}

// lowestOfEach cuts a series into stretches of equal time, and returns the lowest
// point of each that has any.
func lowestOfEach(series []Point, count int) []Point {
	floor, current := make([]Point, 0, count), -1
	perTime := float64(count) / length(series)
	for _, p := range series {
		if stretch := min(count-1, int((p.Time-series[0].Time)*perTime)); stretch != current {
			floor, current = append(floor, p), stretch
		} else if p.Value < floor[len(floor)-1].Value {
			floor[len(floor)-1] = p
		}
	}
	return floor
}

// middleOfEach cuts a series into runs of equally many points, and returns the median of each.
func middleOfEach(series []Point, count int) (middles []Point) {
	for i := range count {
		run := series[i*len(series)/count : (i+1)*len(series)/count]
		middles = append(middles, Point{(run[0].Time + run[len(run)-1].Time) / 2, median(sortedValues(run))})
	}
	return middles
}

// withoutSteps takes the steps out of a floor, so that they are never growth and do
// not hide growth either. A step is a rise far steeper than the usual one. Where
// there are many, they are the stairs of a steady climb.
func withoutSteps(floor []Point) []Point {
	const steep, steepestPart = 2, 4 // the steepest part of the rises, one in so many, is not usual
	rates := ofNeighbours(floor, rateOf)
	sorted := slices.Sorted(slices.Values(rates))
	usual := max(0, sorted[len(sorted)-1-max(1, len(sorted)/steepestPart)])
	level := slices.Clone(floor)
	for i, rate := range rates {
		if rate > steep*usual {
			rate = usual
		}
		level[i+1].Value = level[i].Value + rate*length(floor[i:i+2])
	}
	return level
}

func isMostlyTwoRises(floor []Point) bool {
	rises := ofNeighbours(floor, rise)
	slices.Sort(rises)
	const most = 0.8
	return rises[len(rises)-1]+rises[len(rises)-2] > most*rise(floor)
}

// rateOfThird returns the rate in the first, second or last third of a floor's time.
func rateOfThird(floor []Point, third float64) float64 {
	span := length(floor) / 3
	start := floor[0].Time + third*span
	return (ValueAt(floor, start+span) - ValueAt(floor, start)) / span
}

// ValueAt interpolates a series of two or more points linearly.
func ValueAt(series []Point, time float64) float64 {
	next := min(max(IndexAt(series, time), 1), len(series)-1)
	pair := series[next-1 : next+1]
	return pair[0].Value + rise(pair)*(time-pair[0].Time)/length(pair)
}

// chanceOfSuchARise tests the rises of a floor against a random walk, by Student's t. Memory
// remembers its last value, so a test that takes the points as independent would
// find a trend in most series.
func chanceOfSuchARise(floor []Point) float64 {
	rate, freedom := rateOf(floor), len(floor)-2
	var squares float64
	for i := 1; i < len(floor); i++ {
		pair := floor[i-1 : i+1]
		off := rise(pair) - rate*length(pair)
		squares += off * off / length(pair)
	}
	return 1 - studentBelow(rate/math.Sqrt(squares/float64(freedom)/length(floor)), freedom)
}

// studentBelow is the distribution function of Student's t, by its finite series.
func studentBelow(t float64, freedom int) float64 {
	angle := math.Atan(t / math.Sqrt(float64(freedom)))
	sin, cos := math.Sincos(angle)
	odd := freedom % 2
	sum, term := 0.0, math.Pow(cos, float64(odd))
	for power := odd; power <= freedom-2; power += 2 {
		sum += term
		term *= cos * cos * float64(power+1) / float64(power+2)
	}
	if odd == 1 {
		return 0.5 + (angle+sin*sum)/math.Pi
	}
	return 0.5 + sin*sum/2
}
