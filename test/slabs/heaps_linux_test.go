package slabs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestLiveBytesAreThoseOfTheAllocator(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		// mimalloc 3.0 and 3.1 hand full pages over, and then leave them out of a heap's statistics.
		s := l.start(t, "MIMALLOC_PAGE_FULL_RETAIN=-1", "MIMALLOC_FULL_PAGE_RETAIN=-1")
		s.do("fill", "plant")
		full := s.snap()
		full.agrees("a full heap", s.do("stats"))
		if got := full.entry("malloc", "allocator").Text("value"); got != l.Name {
			t.Errorf("the allocator is %q", got)
		}
		if strings.Contains(full.answer, "fragmentation") {
			t.Errorf("a heap in which nothing was freed is fragmented:\n%s", full.answer)
		}
		classes := harness.Table(t, full.file, "size-classes")
		harness.Near(t, "the sum of the classes", classes.Sum("live_bytes"), full.live(), 0)
		if !slices.ContainsFunc(classes, func(c harness.Row) bool { return c.Int("size") == 5120 && c.Int("live_count") == 1000 }) {
			t.Errorf("the 1000 blocks of 5120 bytes are not among %v", classes)
		}

		before, after := s.do("count"), s.do("halve")
		half := s.snap()
		half.agrees("after freeing half", s.do("stats"))
		held := half.entry("malloc/free", "stranded_size").Int("value") + half.entry("malloc/free", "cached_size").Int("value")
		harness.Near(t, "the stranded and cached bytes", held, before-after, 10)
		harness.Says(t, half.answer, l.Name+" cannot move blocks")
		harness.CheckSums(t, half.file)
		ledger := harness.Table(t, half.file, "ledger")
		if rest := ledger.Under("anonymous").Sum("bytes") + ledger.Under("malloc/(unattributed)").Sum("bytes"); rest > mib {
			t.Errorf("%d bytes have no name:\n%s", rest, half.answer)
		}

		resident, added := s.resident(), s.do("fill")-after
		if grown := s.resident() - resident; grown > added-held/2 {
			t.Errorf("%d new bytes took %d more, although %d were there to be reused", added, grown, held)
		}
	})
}

var sharedDirty = regexp.MustCompile(`Shared_Dirty: +(\d+)`)

func sharedBytes(t *testing.T, pid int) (kibibytes int64) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		t.Fatal(err)
	}
	harness.Decode(t, string(sharedDirty.FindSubmatch(text)[1]), &kibibytes)
	return kibibytes << 10
}

func TestEveryKindOfBlockIsCounted(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		s := l.start(t)
		live := s.do("fill", "fill-in-ended-thread", "large")
		s.snap().agrees("with large blocks, and those of an ended thread", live)
		live = s.do("halve-in-other-thread")
		s.snap().agrees("after another thread freed half", live)

		s.pid = int(s.do("fork"))
		s.do("count")
		resident, shared := s.resident(), sharedBytes(t, s.pid)
		s.snap().agrees("after a fork", live)
		if s.resident() != resident || sharedBytes(t, s.pid) < shared-mib/4 {
			t.Errorf("the walk took the resident bytes from %d to %d, and the shared ones from %d to %d",
				resident, s.resident(), shared, sharedBytes(t, s.pid))
		}

		s.do("churn", "churn")
		harness.Near(t, "under load", s.snap().live(), live, 2)
		harness.Eventually(t, "a busy heap is marked", func() bool { return s.snap().entry("malloc", "estimate") != nil })
	})
}

func TestUntouchedBlocksAreLiveAndNotResident(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		s := l.start(t)
		touched, live := s.do("fill"), s.do("untouched")
		snapshot := s.snap()
		snapshot.agrees("with untouched blocks", live)
		// The kernel may give a huge page at either end of each.
		if resident := snapshot.entry("malloc/live", "resident_size").Int("value"); resident < touched-mib || resident > touched+8*mib {
			t.Errorf("%d live bytes are resident, and %d were touched", resident, touched)
		}
	})
}

var setting = regexp.MustCompile(`[A-Z_]+=\w+`)

func TestFollowingTheAdviceReturnsWhatItPromises(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		for _, free := range []string{"hollow", "hollow-in-other-thread"} {
			// With a long delay, what mimalloc holds does not depend on how fast the steps run.
			const hour = "=3600000"
			s := l.start(t, "MIMALLOC_PURGE_DELAY"+hour, "MIMALLOC_DECOMMIT_DELAY"+hour, "MIMALLOC_SEGMENT_DECOMMIT_DELAY"+hour)
			s.do("fill", "fill", free)
			snapshot, before := s.snap(), s.resident()
			promised := snapshot.entry("malloc/free", "trim_size").Int("value")
			advice := snapshot.entry("malloc/free", "trim_with").Text("value")
			harness.Says(t, snapshot.answer, "would return")
			check := func(how string, after int64) {
				t.Logf("%s: %s returned %d of the %d bytes promised", free, how, before-after, promised)
				if before-after < promised*2/3 || promised < 48*mib {
					t.Errorf("%s: that is too little", free)
				}
			}
			settings := setting.FindAllString(advice, -1)
			if settings != nil {
				again := l.start(t, settings...)
				again.do("fill", "fill", free)
				if strings.Contains(advice, ", under ") {
					again.do("release")
				}
				check(strings.Join(settings, " "), again.resident())
			}
			if settings == nil || strings.Contains(advice, ", or ") {
				s.do("release")
				check("the call", s.resident())
			}
		}
	})
}

func TestFullAndLinkedInBuildsAreWalked(t *testing.T) {
	testenv.Long(t, "it links tcmalloc")
	full := find(testenv.Version{Dir: "/"}, "libtcmalloc.so.4")
	archive := find(testenv.Version{Dir: "/"}, "libtcmalloc_minimal.a")
	if full == "" || archive == "" {
		testenv.Unavailable(t, "needs libgoogle-perftools-dev")
	}
	linked := func(flags ...string) string {
		return compile(t, append(flags, "-s", "-Wl,--whole-archive", archive, "-Wl,--no-whole-archive", "-lstdc++", "-lm")...)
	}
	// Under another name, a library is known only by its content.
	renamed := filepath.Join(harness.Dir(t), "libother.so")
	harness.Run(t, exec.Command("cp", find(testenv.Version{Dir: "/"}, "libmimalloc.so.2"), renamed))
	program := compile(t)
	for name, s := range map[string]*subject{
		"full":                start(t, []string{"LD_PRELOAD=" + full}, program),
		"without sbrk":        start(t, []string{"LD_PRELOAD=" + full, "TCMALLOC_SKIP_SBRK=t"}, program),
		"linked and stripped": start(t, nil, linked()),
		"heap after the data": start(t, nil, testenv.Program(t, "setarch"), "-R", linked("-no-pie")),
		"static":              start(t, nil, linked("-static")),
		"inside a library":    start(t, []string{"LD_PRELOAD=" + renamed}, program),
	} {
		live := s.do("fill", "halve-in-other-thread")
		s.snap().agrees(name, live)
	}
}

// The blocks are of a size that mimalloc does not round up.
const pythonSteps = `
import sys
blocks, size = [], 1024 - sys.getsizeof(b"")
for line in sys.stdin:
    blocks += [b"x" * size for _ in range(100_000)] if line == "fill\n" else []
    print(1024 * len(blocks), flush=True)
`

func TestOnlyThePythonThatUsesMimallocIsWalkedAsSuch(t *testing.T) {
	testenv.EachVersion(t, "Python", func(t *testing.T, version testenv.Version) {
		if version.Source == "system" {
			return
		}
		s := start(t, nil, filepath.Join(version.Dir, "bin", "python"), "-c", pythonSteps)
		s.do("count")
		isFreeThreaded, before := strings.HasSuffix(version.Number, "t"), s.snap()
		added, after := s.do("fill"), s.snap()
		if uses := strings.Contains(after.entry("malloc", "allocator").Text("value"), "mimalloc"); uses != isFreeThreaded {
			t.Fatalf("mimalloc is named: %v\n%s", uses, after.answer)
		}
		if isFreeThreaded {
			harness.Near(t, "the growth", after.live()-before.live(), added, 2)
		}
	})
}

func TestUnknownReleasesGiveTheKernelsViewAndTheReason(t *testing.T) {
	for name, text := range map[string]string{
		"mimalloc": "mimalloc: error: ", "tcmalloc": `HugePageAware: breakdown of used / free / unmapped space:\n`,
	} {
		program := testenv.CompileC(t, harness.Dir(t), filepath.Join("testdata", "unknown.c"), `-DTEXT="`+text+`"`)
		s := start(t, nil, program)
		s.do("")
		snapshot := s.snap()
		harness.Says(t, snapshot.answer, "does not use a version of "+name+" that memcensus knows")
		if found := snapshot.nodes.Where("path", "malloc/live"); len(found) > 0 {
			t.Errorf("%s: got %v", name, found)
		}
	}
}
