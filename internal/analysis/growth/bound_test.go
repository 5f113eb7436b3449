package growth

import (
	"math"
	"math/rand/v2"
	"testing"
)

// briefly samples a curve as 20 to 30 s of recording do.
func briefly(r *rand.Rand, c curve) (series []Point) {
	count := 18 + r.IntN(14)
	for i := range count {
		x := (float64(i) + r.Float64()/2) / float64(count)
		series = append(series, Point{x, (50 + c(x) + 0.03*r.NormFloat64()) * mib})
	}
	return series
}

func TestAShortSeriesShowsACalmLeak(t *testing.T) {
	for _, name := range []string{"a line", "after warm-up", "in stairs", "with a step"} {
		r, found := rand.New(rand.NewPCG(7, 8)), 0
		for range trials {
			c, _ := leaks[name](r)
			if Judge(briefly(r, c), least).Shape == Steady {
				found++
			}
		}
		t.Log(name, found)
		if found < trials*80/100 {
			t.Errorf("%s: found %d of %d", name, found, trials)
		}
	}
}

func TestAShortSeriesOfAHealthyShapeIsSeldomAccused(t *testing.T) {
	for name, newCurve := range healthy {
		r, accused := rand.New(rand.NewPCG(9, 10)), 0
		for range trials {
			if Judge(briefly(r, newCurve(r)), least).Shape == Steady {
				accused++
			}
		}
		t.Log(name, accused)
		if accused > trials/100 {
			t.Errorf("%s: %d of %d were accused", name, accused, trials)
		}
	}
}

// A bound is an estimate: with two or three points to a tooth, it may be too low by half.
func TestALeakIsNotLevelFarAboveItsBound(t *testing.T) {
	for name, newLeak := range leaks {
		r, wrong := rand.New(rand.NewPCG(11, 12)), 0
		for range trials {
			c, rate := newLeak(r)
			series := briefly(r, c)
			if bound, _ := Limit(series, least); bound.IsLevel && 2*bound.Rate < rate*mib && Judge(series, least).Shape != Steady {
				wrong++
			}
		}
		t.Log(name, wrong)
		if wrong > trials/50 {
			t.Errorf("%s: %d of %d were level within less than half their rate", name, wrong, trials)
		}
	}
}

func TestWhatIsLevel(t *testing.T) {
	for name, c := range map[string]struct {
		curve
		isLevel bool
	}{
		"flat":                    {func(float64) float64 { return 0 }, true},
		"a cache that has filled": {func(x float64) float64 { return 100 * min(x, 0.7) }, true},
		"a late step":             {func(x float64) float64 { return 100 * math.Floor(x+0.2) }, true},
		"three stairs":            {func(x float64) float64 { return 10 * math.Floor(x*3.9) }, false},
		"a warm-up that goes on":  {func(x float64) float64 { return -100 * math.Expm1(-2*x) }, false},
		"a climb after a fall":    {func(x float64) float64 { return 8*x - 20*math.Floor(x+0.6) }, false},
		"a very late start":       {func(x float64) float64 { return 100 * max(0, x-0.7) }, false},
	} {
		r := rand.New(rand.NewPCG(13, 14))
		for range 50 {
			if bound, ok := Limit(briefly(r, c.curve), least); !ok || bound.IsLevel != c.isLevel || bound.Rate <= 0 {
				t.Errorf("%s gives %+v", name, bound)
				break
			}
		}
	}
}

func TestARiseBetweenDistantReadingsIsNoStep(t *testing.T) {
	if bound, _ := Limit([]Point{{1, mib}, {2, 2 * mib}, {3, 3 * mib}, {3.1, 3 * mib}, {21, 21 * mib}, {21.1, 21 * mib}}, least); bound.IsLevel {
		t.Errorf("got %+v", bound)
	}
}
