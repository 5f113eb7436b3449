package pystacks

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestPlantedLinesHoldWhatTracemallocSays(t *testing.T) {
	eachPython(t, func(t *testing.T, version testenv.Version, python string) {
		work := []string{"chain(16)", "Shop().order(60_000)", "large(12)", "grown(12)", "temporary(4)"}
		truth := start(t, python, planted)
		truth.do("tracemalloc.start()")
		truth.do(work...)
		// At this interval 10% is five standard errors.
		s, r := launch(t, "--heap-interval", "4096", "--", python, planted)
		s.do(work...)
		stacks := r.now()

		method := "Shop.order"
		if version.Number == "3.10" {
			method = "order"
		}
		for _, function := range []string{"chain", method, "large", "grown"} {
			want := truth.number(fmt.Sprintf("traced(%q)", strings.TrimPrefix(function, "Shop.")))
			harness.Near(t, "what "+function+" holds", live(t, stacks, function), want, 10)
		}
		temporary := stacks.Planted(t, planted, "temporary")
		if temporary.Sum("total_bytes") < 3*mib || temporary.Sum("live_bytes") > mib/8 {
			t.Errorf("the temporary objects are not all freed: %v", temporary)
		}

		objects, inMalloc := stacks.Where("heap", "python"), stacks.Where("heap", "malloc")
		if isFreeThreaded(version) {
			inMalloc = objects
		}
		holds(t, objects, "chain", chainBytes(s, 16))
		holds(t, inMalloc, "large", 12*mib)
		harness.Near(t, "the shrunk blocks in malloc", live(t, inMalloc, "grown"), live(t, stacks, "grown"), 0)
		if mapped := stacks.Where("heap", "mmap").Sum("live_bytes"); mapped >= mib {
			t.Errorf("the mmap heap has %d bytes, which must be arenas", mapped)
		}
		s.end()
		harness.CheckSums(t, r.file)
	})
}

func TestFramesOfEveryKind(t *testing.T) {
	eachPython(t, func(t *testing.T, _ testenv.Version, python string) {
		s, r := launch(t, python, planted)
		s.do("native(9)", "mapped(7)", "nested()", "threads(3, 2)", "list(generator(4))",
			"__import__('asyncio').run(task(4))", "größe(3)", "deep(400)", "compiled(40)", "parsed(90)")
		stacks := r.now()
		holds(t, stacks.Where("heap", "malloc"), "native", 9*mib)
		holds(t, stacks.Where("heap", "mmap"), "mapped", 7*mib)
		holds(t, stacks, "compare", 8*mib)
		holds(t, stacks, "threaded", chainBytes(s, 6))
		holds(t, stacks, "task", chainBytes(s, 4))
		holds(t, stacks, "generator", chainBytes(s, 4))
		holds(t, stacks, "größe", 3*mib)
		holds(t, stacks, "large", 7*mib)

		callback := strings.Join(framesOf(stacks.Planted(t, planted, "called_back")[0]), " ")
		if !regexp.MustCompile(`<module> nested .*ffi_call .*bsearch .* compare called_back .*ffi_call`).MatchString(callback) {
			t.Errorf("native and Python frames are not in their order: %s", callback)
		}
		for _, row := range stacks {
			frames := framesOf(row)
			if slices.Contains(frames, "deep") && slices.Contains(frames, "large") && frames[0] != "(cut)" {
				t.Errorf("a stack of 400 calls is not cut: %v", frames)
			}
			if len(frames) > 200 && !slices.Contains(frames, "deep") && !slices.Contains(frames, "parsed") {
				t.Errorf("deep native calls have no Python line: %v", frames)
			}
		}
		checkCompiled(t, stacks, 40)
		s.end()
	})
}

// checkCompiled checks that each of the functions that compiled made has its own name, file and line.
func checkCompiled(t *testing.T, stacks harness.Rows, count int) {
	got := map[string]int64{}
	for _, row := range stacks {
		frames := framesOf(row)
		if i := slices.IndexFunc(frames, func(name string) bool { return strings.HasPrefix(name, "made_") }); i >= 0 {
			place := harness.Row(row["locations"].([]any)[i].(map[string]any))
			got[fmt.Sprint(frames[i], " ", place.Text("file"), " ", place.Int("line"))] += row.Int("live_bytes")
		}
	}
	for i := range count {
		function := fmt.Sprintf("made_%d made_%d.py %d", i, i, i+1)
		harness.Near(t, function, got[function], mib, 5)
	}
}

func TestChildrenKeepTheirProfilesHoweverTheyEnd(t *testing.T) {
	somePythons(t, "3.11 3.14t", func(t *testing.T, _ testenv.Version, python string) {
		environment := filepath.Join(harness.Dir(t), "venv")
		harness.Run(t, exec.Command(python, "-m", "venv", "--without-pip", environment))
		s, r := launch(t, filepath.Join(environment, "bin", "python"), planted)
		want := chainBytes(s, 8)
		s.do("children(8)")
		s.end()
		stacks := harness.Table(t, r.file, "stacks", "--at", "last")
		for _, function := range []string{"forked", "spawned", "executed"} {
			holds(t, stacks, function, want)
		}
	})
}

func TestAttachingWhileThreadsRun(t *testing.T) {
	somePythons(t, "3.10 3.11 3.13 3.14t", func(t *testing.T, _ testenv.Version, python string) {
		s := start(t, python, planted)
		s.do("chain(4)", "churn()")
		r := attach(t, s)
		s.do("chain(8)", "native(9)")
		stacks := r.now()
		holds(t, stacks.Where("heap", "python"), "chain", chainBytes(s, 8))
		holds(t, stacks, "native", 9*mib)
		r.stop()

		// tracemalloc now holds the tables that the next attach must find, and puts them back as it stops.
		s.do("temporary(4)", "tracemalloc.start()")
		r = attach(t, s)
		s.do("chain(2)", "tracemalloc.stop()", "kept.clear()", "chain(6)")
		holds(t, r.now().Where("heap", "python"), "chain", chainBytes(s, 6))
		r.stop()
		s.end()
	})
}

func TestObjectsAreTrackedOnlyWhileAsked(t *testing.T) {
	s, r := launch(t, "--heap-paused", "--", testenv.Program(t, "/usr/bin/python3"), planted)
	s.do("0")
	r.ctl("dump")
	s.do("chain(8)")
	r.ctl("track", "start")
	s.do("chain(4)")
	r.ctl("track", "stop")
	s.do("chain(8)")
	holds(t, r.now(), "chain", chainBytes(s, 4))
	s.do("kept.clear()")
	if left := live(t, r.now(), "chain"); left > mib/8 {
		t.Errorf("%d bytes are live after their release", left)
	}
}

func TestEveryObjectIsCountedInExactMode(t *testing.T) {
	s, r := launch(t, "--heap-interval", "0", "--", testenv.Program(t, "/usr/bin/python3"), planted)
	// The first call empties the free list of pairs.
	s.do("chain(2)")
	before := live(t, r.now(), "chain")
	s.do("chain(4)")
	harness.Near(t, "what chain holds", live(t, r.now(), "chain")-before, chainBytes(s, 4), 0.1)
}

func TestExtensionsShowThePythonLine(t *testing.T) {
	testenv.EachVersion(t, "pydata", func(t *testing.T, version testenv.Version) {
		s, r := launch(t, version.Program(t, "python3"), planted)
		s.do("array(24)", "column(64)", "column(32, 'jemalloc')", "column(8)", "kept.pop() and 0", "resized(16)")
		stacks := r.now()
		holds(t, stacks.Where("heap", "malloc"), "array", 24*mib)
		holds(t, stacks.Where("heap", "malloc"), "column", 96*mib)
		holds(t, stacks.Where("heap", "malloc"), "resized", 16*mib)
		if mapped := stacks.Where("heap", "mmap").Sum("resident_bytes"); mapped > 16*mib {
			t.Errorf("the mmap heap has %d resident bytes, which must be Arrow's", mapped)
		}
		s.end()
		harness.CheckSums(t, r.file)
		if report := r.report(); strings.Contains(report, "built in") {
			t.Errorf("Arrow's allocator is taken for the interpreter's:\n%s", report)
		}
	})
}

// An object from a free list is not allocated anew, and stays with the line that first asked for its memory.
func TestFreeListsMisplaceLittle(t *testing.T) {
	s, r := launch(t, "--heap-interval", "0", "--", testenv.Program(t, "/usr/bin/python3"), planted)
	s.do("__import__('gc').disable()", "recycled()")
	var listed int64
	for size := range int64(20) {
		listed += 2000 * s.number(fmt.Sprintf("sys.getsizeof((0,) * %d)", size+1))
	}
	left := live(t, r.now(), "recycled")
	if left == 0 || left > listed {
		t.Errorf("%d bytes stay with the line, and the free lists of tuples hold up to %d", left, listed)
	}
	t.Logf("the free lists hold %d bytes", left)
}
