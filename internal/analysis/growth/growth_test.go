package growth

import (
	"math"
	"math/rand/v2"
	"testing"
)

const (
	mib    = 1 << 20
	least  = mib / 2
	trials = 400
)

// curve gives MiB at a part of the recording, from 0 to 1.
type curve func(x float64) float64

func between(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }

// measure samples a curve as a recorder would: at somewhat uneven times, with noise.
func measure(r *rand.Rand, c curve, noiseMiB float64) (series []Point, seconds float64) {
	count := 100 + r.IntN(156)
	seconds = math.Pow(10, between(r, 0, 5))
	for i := range count {
		x := (float64(i) + r.Float64()/2) / float64(count)
		series = append(series, Point{x * seconds, (50 + c(x) + noiseMiB*r.NormFloat64()) * mib})
	}
	return series, seconds
}

func saw(r *rand.Rand, fewest, most float64) curve {
	count, phase := between(r, fewest, most), r.Float64()
	return func(x float64) float64 { return math.Mod(x*count+phase, 1) }
}

// Each maker of a leak returns its rate too, in MiB for each whole recording.
var leaks = map[string]func(r *rand.Rand) (curve, float64){
	"a line": func(r *rand.Rand) (curve, float64) {
		rate := between(r, 4, 400)
		return func(x float64) float64 { return rate * x }, rate
	},
	"after warm-up": func(r *rand.Rand) (curve, float64) {
		warm := between(r, 0.02, 0.4)
		return func(x float64) float64 { return 200*min(x/warm, 1) + 10*x }, 10
	},
	"starting late": func(r *rand.Rand) (curve, float64) {
		start := between(r, 0.3, 0.6)
		return func(x float64) float64 { return 30 * max(0, x-start) }, 30
	},
	"under a sawtooth": func(r *rand.Rand) (curve, float64) {
		tooth, rate := saw(r, 6, 25), between(r, 30, 100)
		return func(x float64) float64 { return 30*tooth(x) + rate*x }, rate
	},
	"in stairs": func(r *rand.Rand) (curve, float64) {
		stairs := between(r, 7, 40)
		return func(x float64) float64 { return 4 * math.Floor(x*stairs) }, 4 * stairs
	},
	"with a step": func(r *rand.Rand) (curve, float64) {
		at := between(r, 0.1, 0.9)
		return func(x float64) float64 { return 20*x + 100*math.Floor(x+1-at) }, 20
	},
	"with bursts": func(r *rand.Rand) (curve, float64) {
		return func(x float64) float64 { return 20*x + 80*math.Floor(r.Float64()+0.15) }, 20
	},
}

var healthy = map[string]func(r *rand.Rand) curve{
	"flat":  func(*rand.Rand) curve { return func(float64) float64 { return 0 } },
	"noise": func(r *rand.Rand) curve { return func(float64) float64 { return 40 * r.Float64() } },
	"warm-up": func(r *rand.Rand) curve {
		lifetime := between(r, 0.02, 0.45)
		return func(x float64) float64 { return -200 * math.Expm1(-x/lifetime) }
	},
	"a cache that fills": func(r *rand.Rand) curve {
		full := between(r, 0.1, 0.86)
		return func(x float64) float64 { return 100 * min(x/full, 1) }
	},
	"a sawtooth": func(r *rand.Rand) curve {
		tooth := saw(r, 2, 45)
		return func(x float64) float64 { return 60 * tooth(x) }
	},
	"a step": func(r *rand.Rand) curve {
		at, width := r.Float64(), between(r, 0.001, 0.15)
		return func(x float64) float64 { return 100 * min(1, max(0, (x-at)/width)) }
	},
	"two steps": func(r *rand.Rand) curve {
		first, second := r.Float64(), r.Float64()
		return func(x float64) float64 { return 50 * (math.Floor(x+first) + math.Floor(x+second)) }
	},
	"three steps": func(r *rand.Rand) curve {
		a, b, c := r.Float64(), r.Float64(), r.Float64()
		return func(x float64) float64 { return 50 * (math.Floor(x+a) + math.Floor(x+b) + math.Floor(x+c)) }
	},
	"waves of load": func(r *rand.Rand) curve {
		count, phase := between(r, 1.5, 12), between(r, 0, 2*math.Pi)
		return func(x float64) float64 { return 30 * math.Sin(2*math.Pi*count*x+phase) }
	},
}

func TestLeaksAreFoundWithTheirRate(t *testing.T) {
	for name, newLeak := range leaks {
		r, wrong := rand.New(rand.NewPCG(1, 2)), map[string]int{}
		found := 0
		for range trials {
			c, rate := newLeak(r)
			series, seconds := measure(r, c, 0.05)
			switch verdict := Judge(series, least); {
			case verdict.Shape != Steady:
				wrong[verdict.Shape.String()]++
			case math.Abs(verdict.Rate*seconds/mib/rate-1) > 0.25:
				wrong["rate"]++
			default:
				found++
			}
		}
		t.Log(name, found, wrong)
		if found < trials*95/100 {
			t.Errorf("%s: found %d of %d; the rest: %v", name, found, trials, wrong)
		}
	}
}

func TestHealthyShapesAreNotAccused(t *testing.T) {
	for name, newCurve := range healthy {
		r, shapes := rand.New(rand.NewPCG(3, 4)), map[Shape]int{}
		for range trials {
			series, _ := measure(r, newCurve(r), 0.05)
			shapes[Judge(series, least).Shape]++
		}
		t.Log(name, shapes)
		if shapes[Steady] > 0 {
			t.Errorf("%s: %v", name, shapes)
		}
	}
}

// A walk that happens to climb all the way is a leak to any eye, so some must be accused.
func TestRandomWalksAreSeldomAccused(t *testing.T) {
	r, accused := rand.New(rand.NewPCG(5, 6)), 0
	for range 5 * trials {
		var level float64
		series, _ := measure(r, func(float64) float64 { level += r.NormFloat64(); return level }, 0)
		if Judge(series, least).Shape == Steady {
			accused++
		}
	}
	t.Log(accused)
	if accused > 5*trials*3/100 {
		t.Errorf("%d of %d random walks were accused", accused, 5*trials)
	}
}

func TestShortAndSmallAreNotLeaks(t *testing.T) {
	line := func(count int, rise float64) (series []Point) {
		for i := range count {
			series = append(series, Point{float64(i), rise * float64(i) / float64(count)})
		}
		return series
	}
	for _, c := range []struct {
		series []Point
		want   Shape
	}{
		{nil, TooShort},
		{line(MinPoints-1, 100*mib), TooShort},
		{make([]Point, 100), TooShort},
		{line(MinPoints, 100*mib), Steady},
		{line(100, least), Flat},
		{line(100, -100*mib), Flat},
	} {
		if got := Judge(c.series, least).Shape; got != c.want {
			t.Errorf("%d points are %v, want %v", len(c.series), got, c.want)
		}
	}
}

// The values are from a printed table of the distribution.
func TestStudent(t *testing.T) {
	for _, c := range []struct {
		t       float64
		freedom int
		want    float64
	}{{6.314, 1, 0.95}, {4.303, 2, 0.975}, {4.541, 3, 0.99}, {3.365, 5, 0.99}, {2.228, 10, 0.975}, {3.106, 11, 0.995}, {-2.015, 5, 0.05}} {
		if got := studentBelow(c.t, c.freedom); math.Abs(got-c.want) > 1e-4 {
			t.Errorf("t of %g with %d degrees of freedom gives %g, want %g", c.t, c.freedom, got, c.want)
		}
	}
}

func TestSlopeIgnoresAStrayPoint(t *testing.T) {
	if got := Slope([]Point{{0, 0}, {1, 2}, {2, 4}, {3, 6}, {4, 8}, {5, 1000}}); got != 2 {
		t.Errorf("the slope is %g, want 2", got)
	}
}
