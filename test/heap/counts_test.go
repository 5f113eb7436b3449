//go:build linux && amd64

package heap

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/testenv"
)

func compileChurn(t *testing.T) string {
	return compile(t, "gcc", testenv.Repo("test", "workloads", "churn.c"), "-fomit-frame-pointer")
}

func TestExactModeEqualsTheProgramsOwnCounts(t *testing.T) {
	churn := compileChurn(t)
	for name, run := range map[string]struct {
		options source.HeapOptions
		args    []string
	}{
		"one thread":       {exact, []string{"1", "300000"}},
		"two threads":      {exact, []string{"2", "300000"}},
		"unrounded sizes":  {exact, []string{"1", "100000", "any-size"}},
		"a cramped buffer": {source.HeapOptions{Interval: model.Known(0), BufferSize: 64 << 10}, []string{"3", "30000"}},
	} {
		t.Run(name, func(t *testing.T) {
			heaps, output := profile(t, run.options, append([]string{churn}, run.args...)...)
			var want totals
			_, err := fmt.Sscanf(output, "calls=%d bytes=%d", &want.count, &want.bytes)
			must(t, err)
			profiles := profilesOf(heaps)
			expect(t, profiles, "allocate", want)
			expect(t, profiles, "leak_small", leaked(65536, 128))
			expect(t, profiles, "leak_large", leaked(1, 8<<20))
			expectNoProblems(t, heaps)

			stacks := map[any]bool{}
			for _, sample := range under(profiles, "malloc", "allocate") {
				stacks[sample.Stack] = true
				if sample.Stack.Cut {
					t.Fatalf("cut stack: %q", sample.Stack.Names())
				}
			}
			if len(stacks) < 380 || len(stacks) > 384 {
				t.Errorf("%d distinct stacks; the program has 384, of which a short run may miss a few", len(stacks))
			}
		})
	}
}

func TestSampledTotalsAreUnbiased(t *testing.T) {
	const runs, truth = 300, 4 << 20
	program, s := compile(t, "gcc", "sizes.c"), newSource(t, sampled)
	for range runs {
		launch(t, s, program).finish()
	}
	profiles := profilesOf(s.Ended())
	// Six standard errors: a fair sampler fails once in 500 million runs.
	tolerance := 6 * math.Sqrt(float64(malloc.DefaultInterval)/truth/runs)
	for function, size := range map[string]float64{"tiny": 64, "middling": 16384, "near_interval": 65536} {
		samples := under(profiles, "malloc", function)
		all := sum(samples)
		for _, ratio := range []float64{float64(all.bytes) / runs / truth, float64(all.count) * size / runs / truth} {
			if math.Abs(ratio-1) > tolerance {
				t.Errorf("%s is estimated at %.3f of the truth", function, ratio)
			}
		}
		estimates := map[int64]bool{}
		for _, sample := range samples {
			estimates[sample.AllocatedBytes] = true
		}
		if len(estimates) < 8 {
			t.Errorf("%s has only %d distinct estimates, so the runs are not independent", function, len(estimates))
		}
	}
	expect(t, profiles, "large", leaked(runs*16, 262144))
}

// allocator is a libc or a shared allocator to build against.
type allocator struct{ compiler, library, macro string }

var allocators = map[string]allocator{
	"glibc":    {"gcc", "", ""},
	"musl":     {"musl-gcc", "", ""},
	"jemalloc": {"gcc", "libjemalloc.so.2", "JEMALLOC"},
	"tcmalloc": {"gcc", "libtcmalloc_minimal.so.4", "TCMALLOC"},
	"mimalloc": {"gcc", "libmimalloc.so.2", "MIMALLOC"},
}

func (a allocator) flags(t *testing.T) []string {
	if a.library == "" {
		return []string{"-Wl,--eh-frame-hdr"}
	}
	path, _ := exec.Command(testenv.Program(t, "gcc"), "-print-file-name="+a.library).Output()
	if !filepath.IsAbs(string(path)) {
		testenv.Unavailable(t, "needs %s", a.library)
	}
	t.Setenv("OTHER_ALLOCATOR", "1")
	return []string{"-D" + a.macro, "-Wl,-z,now,--no-as-needed", strings.TrimSpace(string(path))}
}

var throughEachEntryPoint = totals{1000, 1000 * 4096, 600, 600 * 4096}

func TestEveryEntryPointIsCountedOnce(t *testing.T) {
	for name, a := range allocators {
		t.Run(name, func(t *testing.T) {
			heaps, _ := profile(t, exact, compile(t, a.compiler, "entry_points.c", append(a.flags(t), "-Wno-use-after-free")...))
			for _, function := range []string{
				"malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc",
				"posix_memalign", "valloc", "failed_realloc", "extension",
			} {
				expect(t, profilesOf(heaps), "via_"+function, throughEachEntryPoint)
			}
			expectNoProblems(t, heaps)
			for _, p := range profilesOf(heaps) {
				if p.Heap == "mmap" {
					t.Errorf("the allocator's mappings are counted beside its blocks: %q", p.Samples[0].Stack.Names())
				}
			}
		})
	}
}

// musl's calloc calls malloc, which must not give the bytes a second chance of being sampled.
func TestNestedEntryPointsAreSampledOnce(t *testing.T) {
	const runs = 20
	musl := allocators["musl"]
	program := compile(t, musl.compiler, "entry_points.c", append(musl.flags(t), "-Wno-use-after-free")...)
	s := newSource(t, source.HeapOptions{Interval: model.Known(8192)})
	for range runs {
		launch(t, s, program).finish()
	}
	estimate := sum(under(profilesOf(s.Ended()), "malloc", "via_calloc")).bytes
	if ratio := float64(estimate) / runs / float64(throughEachEntryPoint.bytes); math.Abs(ratio-1) > 0.08 {
		t.Errorf("calloc is estimated at %.3f of the truth", ratio)
	}
}

func TestEveryCxxOperatorIsCountedOnce(t *testing.T) {
	check := func(t *testing.T, command ...string) {
		heaps, _ := profile(t, exact, command...)
		for _, function := range []string{"new", "new_array", "new_nothrow", "new_aligned", "new_array_aligned_nothrow"} {
			function = "via_" + function
			expect(t, profilesOf(heaps), function, throughEachEntryPoint)
			for _, sample := range under(profilesOf(heaps), "malloc", function) {
				if names := sample.Stack.Names(); names[len(names)-1] != function {
					t.Errorf("the stack does not end in the caller: %q", names)
				}
			}
		}
	}
	for _, name := range []string{"glibc", "jemalloc", "tcmalloc", "mimalloc"} {
		t.Run(name, func(t *testing.T) {
			if name == "mimalloc" {
				t.Setenv("ABORTS_ON_FAILURE", "1")
			}
			check(t, compile(t, "g++", "operators.cc", allocators[name].flags(t)...))
		})
	}
	t.Run("loaded by a C program", func(t *testing.T) {
		check(t, compile(t, "gcc", "host.c"), compile(t, "g++", "operators.cc", "-shared", "-fPIC"))
	})
}

func TestOwnMappingsAreAHeapOfTheirOwn(t *testing.T) {
	const mib = 1 << 20
	heaps, _ := profile(t, sampled, compile(t, "gcc", "beyond_live.c"))
	for function, want := range map[string]totals{
		"map_and_touch":   leaked(1, 16*mib),
		"map_and_punch":   {1, 8 * mib, 1, 5 * mib},
		"map_and_grow":    {2, 4 * mib, 1, 3 * mib},
		"map_no_memory":   {},
		"one_large_block": {},
	} {
		if got := sum(under(profilesOf(heaps), "mmap", function)); got != want {
			t.Errorf("%s has %+v, want %+v", function, got, want)
		}
	}
}

func TestThreadsThatFreeEachOthersBlocksStayInOrder(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "gcc", "threads.c"), "trade")
	expect(t, profilesOf(heaps), "trade", totals{800000, 400000 * 140, 64, 64 * 100})
}

func TestRowsAreKeptByThread(t *testing.T) {
	program := compile(t, "gcc", "threads.c")
	heaps, _ := profile(t, exact, program, "names")
	byThread := map[string]int64{}
	for _, sample := range under(profilesOf(heaps), "malloc", "leak") {
		byThread[strings.TrimRight(sample.Thread, " 0123456789")] += sample.LiveBytes()
	}
	if got := fmt.Sprint(byThread); got != "map[reader:10000 thread:10000 threads:10000 writer:10000]" {
		t.Errorf("by thread: %s", got)
	}

	heaps, _ = profile(t, exact, program, "many")
	expect(t, profilesOf(heaps), "leak", leaked(200000, 100))
	if rows := len(under(profilesOf(heaps), "malloc", "leak")); rows > 100 {
		t.Errorf("2,000 short threads make %d rows", rows)
	}
}
