package growth

import (
	"math"
	"slices"
	"sort"
)

func rise(series []Point) float64   { return series[len(series)-1].Value - series[0].Value }
func length(series []Point) float64 { return series[len(series)-1].Time - series[0].Time }

// indexAt returns the first point that is not before a time.
func indexAt(series []Point, time float64) int {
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
	changes := make([]float64, len(series)-1)
	for i := range changes {
		changes[i] = math.Abs(series[i+1].Value - series[i].Value)
	}
	return median(changes)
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
	var troughs []Point
	for _, t := range teeth(series, largestFall(series)/2) {
		troughs = append(troughs, t.trough)
	}
	if n := len(troughs); n >= leastFloorPoints-1 && n < stretchCounts[0] && length(troughs) > length(series)*0.6 {
		all = append(all, troughs)
	}
	return all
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

// withoutLargestStep brings the steepest rise of a floor down to the next steepest.
// So one step is never growth, and does not hide growth either.
func withoutLargestStep(floor []Point) []Point {
	steepest, first, second := 0, math.Inf(-1), math.Inf(-1)
	for i := 1; i < len(floor); i++ {
		if rate := rise(floor[i-1:i+1]) / length(floor[i-1:i+1]); rate > first {
			steepest, first, second = i, rate, first
		} else if rate > second {
			second = rate
		}
	}
	if second > first/2 {
		return floor
	}
	excess := (first - second) * length(floor[steepest-1:steepest+1])
	floor = slices.Clone(floor)
	for i := steepest; i < len(floor); i++ {
		floor[i].Value -= excess
	}
	return floor
}

func isMostlyTwoRises(floor []Point) bool {
	rises := make([]float64, len(floor)-1)
	for i := range rises {
		rises[i] = floor[i+1].Value - floor[i].Value
	}
	slices.Sort(rises)
	return rises[len(rises)-1]+rises[len(rises)-2] > 0.8*rise(floor)
}

// rateOfThird returns the rate in the first, second or last third of a floor's time.
func rateOfThird(floor []Point, third float64) float64 {
	span := length(floor) / 3
	start := floor[0].Time + third*span
	return (valueAt(floor, start+span) - valueAt(floor, start)) / span
}

func valueAt(floor []Point, time float64) float64 {
	next := min(max(indexAt(floor, time), 1), len(floor)-1)
	pair := floor[next-1 : next+1]
	return pair[0].Value + rise(pair)*(time-pair[0].Time)/length(pair)
}

// chanceOfSuchARise tests the rises of a floor against a random walk, by Student's t. Memory
// remembers its last value, so a test that takes the points as independent would
// find a trend in most series.
func chanceOfSuchARise(floor []Point) float64 {
	rate, freedom := rise(floor)/length(floor), len(floor)-2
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
