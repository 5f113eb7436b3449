package viewmodel

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	lineBuckets = 700
	maxSamples  = 96
	maxDots     = 150
	maxBands    = 8
	otherBand   = "(other)"
)

const (
	// A name gets a band of its own from 1/500 of the largest.
	bandDivisor = 500
	// Two dumps look the same on the timeline if they differ by less than 1/100.
	sameSizeDivisor = 100
	// Bands follow the line, and not the clock, between samples that differ by more than 1/50.
	clearRiseDivisor = 50
	// maxWindowSeconds keeps the end of a window within the range of a time.Duration.
	maxWindowSeconds = 1e9
)

// Timeline is the footprint over a range of time, and the stacked bands that divide it.
type Timeline struct {
	Measure string    `json:"measure"`
	Times   []float64 `json:"times"`
	Totals  []int64   `json:"totals"`
	Bands   []Band    `json:"bands"`
	// Samples are the dumps that the bands were read from, and Dots those that are drawn.
	Samples []int    `json:"samples"`
	Dots    []int    `json:"dots"`
	Markers []Marker `json:"markers"`
	Limit   int64    `json:"limit,omitzero"`
}

// Band is one layer of the stack.
type Band struct {
	Name string `json:"name"`
	Hue  string `json:"hue"`
	// Tops has its upper edge at each time, and Sizes its size in each sample.
	Tops  []int64 `json:"tops"`
	Sizes []int64 `json:"sizes"`
}

func seconds(d time.Duration) float64 { return d.Round(time.Microsecond).Seconds() }

// window is the range of time that is visible.
type window struct{ from, to time.Duration }

func (r request) window() window {
	from, _ := strconv.ParseFloat(r.params["from"], 64)
	to, _ := strconv.ParseFloat(r.params["to"], 64)
	if !(from >= 0 && to > from && to < maxWindowSeconds) {
		return window{0, math.MaxInt64}
	}
	return window{time.Duration(from * 1e9), time.Duration(to * 1e9)}
}

// around returns what lies in a window, and one more on each side so that lines reach its edges.
func around[T any](sorted []T, w window, timeOf func(T) time.Duration) []T {
	first := sort.Search(len(sorted), func(i int) bool { return timeOf(sorted[i]) >= w.from })
	end := sort.Search(len(sorted), func(i int) bool { return timeOf(sorted[i]) > w.to })
	return sorted[max(first-1, 0):min(end+1, len(sorted))]
}

// thinLine keeps the ends, and the highest and lowest point of each stretch of time.
func thinLine(points []model.Poll, buckets int) []model.Poll {
	if len(points) <= 2*buckets {
		return slices.Clone(points)
	}
	first, last := points[0], points[len(points)-1]
	width := (last.Time-first.Time)/time.Duration(buckets) + 1
	thinned := []model.Poll{first}
	for start, end := 0, 0; start < len(points); start = end {
		low, high := start, start
		for ; end < len(points) && (points[end].Time-first.Time)/width == (points[start].Time-first.Time)/width; end++ {
			if points[end].Footprint < points[low].Footprint {
				low = end
			} else if points[end].Footprint > points[high].Footprint {
				high = end
			}
		}
		thinned = append(thinned, points[min(low, high)], points[max(low, high)])
	}
	return slices.Compact(append(thinned, last))
}

// thinDumps keeps the ends, and the largest of each run of dumps. Runs start at multiples
// of a power of two, so that panning, zooming and growing pick the same dumps again.
func (f *file) thinDumps(numbers []int, limit int) []int {
	if len(numbers) <= limit {
		return numbers
	}
	first, last, run := numbers[0], numbers[len(numbers)-1], 1
	for last/run-first/run+3 > limit {
		run *= 2
	}
	thinned := []int{first, first}
	for _, n := range numbers {
		if kept := &thinned[len(thinned)-1]; n/run != *kept/run {
			thinned = append(thinned, n)
		} else if f.isBetterSample(n, *kept) {
			*kept = n
		}
	}
	return slices.Compact(append(thinned, last))
}

// isBetterSample prefers the larger dump, and of two that look the same the one that loads sooner.
func (f *file) isBetterSample(n, other int) bool {
	rise := f.Dumps[n].Footprint - f.Dumps[other].Footprint
	if f.Detour != nil && magnitude(rise) < f.Dumps[other].Footprint/sameSizeDivisor {
		return f.Detour(n) < f.Detour(other)
	}
	return rise > 0
}

// comparableDumps returns the dumps that pass a filter. If several are detailed it returns
// only those, since the others do not name all rows.
func (f *file) comparableDumps(filter dumpFilter) []int {
	if detailed := f.all(func(t *model.Totals) bool { return filter(t) && isDetailed(t) }); len(detailed) > 1 {
		return detailed
	}
	return f.all(filter)
}

func (r request) timeline() (*Timeline, error) {
	f, w, by := r.file, r.window(), r.params["by"]
	if r.params["side"] == "before" {
		f = r.earlier
	}
	dumpsIn := func(numbers []int) []int {
		return around(numbers, w, func(n int) time.Duration { return f.Dumps[n].Time })
	}
	t := &Timeline{Measure: "Footprint", Markers: f.markers(w)}
	t.Dots = f.thinDumps(dumpsIn(f.all(func(*model.Totals) bool { return true })), maxDots)
	line := thinLine(around(f.line(), w, func(p model.Poll) time.Duration { return p.Time }), lineBuckets)
	filter, measured := hasFootprint, f.has(hasFootprint) || len(f.Polls) > 0
	if !measured {
		t.Measure, filter, line = "Reported by allocators", hasNodes, nil
	}
	switch by {
	case "total":
	case "category":
		t.Samples = f.thinDumps(dumpsIn(f.comparableDumps(filter)), maxSamples)
	default:
		t.Samples = f.thinDumps(dumpsIn(f.all(filter)), maxSamples)
	}
	var layers []map[string]int64
	for _, n := range t.Samples {
		layer, err := f.layer(n, by == "category", measured)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	t.Bands = bandsOf(layers, by == "category")
	if r.Before != nil && len(t.Bands) > 0 {
		// Both files stack their bands in the same order.
		hues := r.largestHues()
		place := func(b Band) uint { return uint(slices.Index(hues, b.Hue)) } // last if it has none
		slices.SortStableFunc(t.Bands, func(a, b Band) int { return cmp.Compare(place(a), place(b)) })
	}
	f.stackBands(t, line)
	if len(t.Samples) > 0 {
		dump, err := f.Load(f.defaultDump())
		if err != nil {
			return nil, err
		}
		if dump.Cgroup != nil {
			t.Limit = dump.Cgroup.Limit.OrZero()
		}
	}
	return t, nil
}

// layerKey identifies a dump, and one of the two ways in which a cache divides it.
type layerKey struct {
	dumpKey
	variant bool
}

// layer returns the size of each band in one dump. Without the kernel's counters it takes the effective sizes.
func (f *file) layer(n int, byCategory, measured bool) (map[string]int64, error) {
	return f.layers.get(layerKey{f.key(n), byCategory}, cachedLayers, func() (map[string]int64, error) {
		dump, err := f.uncached.Load(n)
		if err != nil {
			return nil, err
		}
		layer := map[string]int64{}
		if measured && !byCategory {
			for i, share := range footprint.Measure(dump).Shares {
				layer[f.bandOf(f.Proc(dump.Processes[i].Proc))] += share.Bytes().OrZero()
			}
			return layer, nil
		}
		analyzed := ledger.Analyze(dump)
		for i := range dump.Processes {
			for name, bytes := range subsystemsOf(analyzed, i, measured) {
				if !byCategory {
					name = f.bandOf(f.Proc(dump.Processes[i].Proc))
				}
				layer[name] += bytes
			}
		}
		return layer, nil
	})
}

// bandsOf returns a band for each of the names with the highest peaks, and one for all others.
func bandsOf(layers []map[string]int64, byCategory bool) []Band {
	largest := map[string]int64{}
	for _, layer := range layers {
		for name, bytes := range layer {
			largest[name] = max(largest[name], bytes)
		}
	}
	names := largestFirst(largest)
	named := slices.IndexFunc(names, func(name string) bool { return largest[name] <= largest[names[0]]/bandDivisor })
	if named < 0 {
		named = len(names)
	}
	names = names[:min(named, maxBands)]
	if len(names) < len(largest) {
		names = append(names, otherBand)
	}
	bands := make([]Band, len(names))
	for i, name := range names {
		bands[i] = Band{Name: name, Hue: processHue(name), Sizes: make([]int64, len(layers))}
		if byCategory {
			bands[i].Hue = categoryHue(name)
		}
	}
	for sample, layer := range layers {
		for name, bytes := range layer {
			i := slices.Index(names, name)
			bands[(i+len(bands))%len(bands)].Sizes[sample] += bytes
		}
	}
	return slices.DeleteFunc(bands, func(b Band) bool { return slices.Max(b.Sizes) <= 0 })
}

// stackBands lays the bands under the line. Between two samples they move as far as the
// total has moved. What rises above both stays bare, because no dump says whose it was.
func (f *file) stackBands(t *Timeline, line []model.Poll) {
	samples := make([]model.Poll, len(t.Samples))
	for i, n := range t.Samples {
		samples[i] = model.Poll{Time: f.Dumps[n].Time, Footprint: f.Dumps[n].Footprint}
		if samples[i].Footprint == 0 {
			for _, band := range t.Bands {
				samples[i].Footprint += band.Sizes[i]
			}
		}
	}
	line = append(line, samples...)
	slices.SortStableFunc(line, func(a, b model.Poll) int { return cmp.Compare(a.Time, b.Time) })
	next := 0
	for _, point := range slices.Compact(line) {
		t.Times, t.Totals = append(t.Times, seconds(point.Time)), append(t.Totals, point.Footprint)
		if len(samples) == 0 {
			continue
		}
		for next < len(samples)-1 && samples[next].Time < point.Time {
			next++
		}
		previous := max(next-1, 0)
		part, top := progress(samples[previous], samples[next], point), 0.0
		for i := range t.Bands {
			band := &t.Bands[i]
			top += max((1-part)*float64(band.Sizes[previous])+part*float64(band.Sizes[next]), 0)
			band.Tops = append(band.Tops, min(int64(math.Round(top)), point.Footprint))
		}
	}
}

// progress says how far a point lies from one sample to the next, from 0 to 1.
func progress(from, to, point model.Poll) float64 {
	if point.Time >= to.Time || from.Time == to.Time {
		return 1
	}
	if rise := to.Footprint - from.Footprint; magnitude(rise) > to.Footprint/clearRiseDivisor {
		return min(max(float64(point.Footprint-from.Footprint)/float64(rise), 0), 1)
	}
	return max(float64(point.Time-from.Time)/float64(to.Time-from.Time), 0)
}
