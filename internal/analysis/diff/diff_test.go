package diff

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestPathsLoseWhatDiffersBetweenRuns(t *testing.T) {
	for path, want := range map[string]string{
		"v8/workers/heap/isolate_0x3c0400a1c000":         "v8/workers/heap/isolate_0xNNN",
		"cc/tile_manager_77680119/resource_12/__a1f":     "cc/tile_manager_NNN/resource_NNN/__NNN",
		"shared_memory/5A1F09B3C2D4E6F708192A3B4C5D6E7F": "shared_memory/NNN",
		"shared/PostgreSQL.1804289383":                   "shared/PostgreSQL.NNN",
		"cache/shard_3/bucket_0000032/page_cache":        "cache/shard_3/bucket_0000032/page_cache",
	} {
		if got := strings.Join(Path(model.DialectRanges, path), "/"); got != want {
			t.Errorf("%s became %s, want %s", path, got, want)
		}
	}
}

func TestMovesThatCancelRankAboveASmallerChange(t *testing.T) {
	root := &Node{}
	add(root.At("steady"), After, 30)
	add(root.At("moved", "from"), Before, 100)
	add(root.At("moved", "to"), After, 100)
	noisy := root.At("noisy")
	add(noisy, After, 500)
	noisy.Value.Variance = 200 * 200
	if parts := Rank(root).Children; parts[0].Name != "moved" || parts[1].Name != "steady" || parts[2].Value.Largest != 0 {
		t.Errorf("the order is %s, %s, %s", parts[0].Name, parts[1].Name, parts[2].Name)
	}
}

// The truth is the spread of a simulated sampler, which knows nothing of the formula.
func TestTheVarianceIsThatOfByteSampling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const interval, count, trials = 65536, 2000, 1000
	for _, size := range []float64{4096, 100000} {
		var squares float64
		for range trials {
			var estimate float64
			next := random.ExpFloat64() * interval
			for range count {
				next -= size
				if next < 0 {
					estimate, next = estimate+size/(1-math.Exp(-size/interval)), random.ExpFloat64()*interval
				}
			}
			squares += (estimate - size*count) * (estimate - size*count)
		}
		if ratio := (blocks{int64(size) * count, count}).variance(interval, false) / (squares / trials); ratio < 0.85 || ratio > 1.15 {
			t.Errorf("for blocks of %v the variance is %.2f of the simulated one", size, ratio)
		}
	}
}

func TestTheRulesOfADialectHoldOnlyForIt(t *testing.T) {
	const path = "malloc/explicit/top(a, id=7)/thread (tid=41)/pid=9"
	for dialect, want := range map[model.Dialect]string{
		model.DialectKinds:  "malloc/explicit/top(a, id=NNN)/thread (tid=NNN)/pid=NNN",
		model.DialectRanges: "malloc/explicit/top(a, id=7)/thread (tid=41)/pid=NNN",
	} {
		if got := strings.Join(Path(dialect, path), "/"); got != want {
			t.Errorf("in the dialect %q the path is %s, want %s", dialect, got, want)
		}
	}
}
