package fragmentation

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// flagsFor returns those that build a program against the oldest glibc, to run with the given one.
func flagsFor(t *testing.T, version testenv.Version) (build, link []string) {
	t.Helper()
	versions, _ := testenv.AllVersions()
	oldest := versions[slices.IndexFunc(versions, func(v testenv.Version) bool { return v.Name == "glibc" })]
	roots, _ := filepath.Glob(oldest.Dir + "/*/sysroot")
	var loaders []string
	for _, folder := range []string{"/*/sysroot/lib64", "/usr/lib/x86_64-linux-gnu"} {
		found, _ := filepath.Glob(version.Dir + folder + "/ld-linux-x86-64.so.2")
		loaders = append(loaders, found...)
	}
	if len(roots) == 0 || len(loaders) == 0 {
		testenv.Unavailable(t, "needs glibc %s and %s for x86-64", oldest.Number, version.Number)
	}
	return []string{"--sysroot", roots[0], "-B", roots[0] + "/usr/lib64", "-L", roots[0] + "/lib64"},
		[]string{"-Wl,--dynamic-linker=" + loaders[0] + ",--disable-new-dtags,-rpath=" + filepath.Dir(loaders[0])}
}

func TestEachGlibc(t *testing.T) {
	testenv.EachVersion(t, "glibc", func(t *testing.T, version testenv.Version) {
		build, link := flagsFor(t, version)
		heaps := compile(t, "heaps.c", slices.Concat(build, link)...)
		oracle := oracle{compile(t, "oracle.c", append(build, "-shared", "-fPIC")...), harness.Dir(t)}

		pid := start(t, oracle.env(), heaps, "long-arena", "mmapped", "frag", "fastbins").Process.Pid
		s := snap(t, pid)
		glibc := oracle.ask(t, pid)
		s.agreesWith(glibc)
		ledger := s.table("ledger")
		harness.Near(t, "untouched", -ledger.Under(notResident).Sum("bytes"), 120*mib, 1)
		// Its own mappings, and its array of pointers.
		harness.Near(t, "memory that is not malloc's", ledger.Under("anonymous").Sum("bytes")+ledger.Under("code").Sum("bytes"), 12*mib, 3)
		harness.Near(t, "the size classes", s.table("size-classes").Sum("live_bytes"), glibc.Live, 0.01)

		file := filepath.Join(t.TempDir(), "run.census")
		command := exec.Command(harness.Binary(t), "run", "--heap", "-o", file, "--", heaps, "long-arena")
		r := recording{harness.Start(t, command), snapshot{t: t, file: file}}
		r.Line()
		r.dump()
		r.Finish()
		ledger = r.table("ledger")
		harness.Near(t, "a thread's arena under --heap", ledger.Under("malloc").Sum("bytes"), 150*mib, 2)
		allocated := r.table("stacks", "--at", "last", "--heap-name", "malloc").Sum("total_bytes")
		harness.Near(t, "what the profiler saw", allocated, 150<<10*1008, 11)
	})
}

func TestBlocksAreCountedByTheirSize(t *testing.T) {
	classes := snap(t, start(t, nil, compile(t, "heaps.c"), "sizes").Process.Pid).table("size-classes")
	// Each block has a header of 8 bytes, and is rounded up to 16.
	for size, want := range map[int]struct{ count, each int64 }{
		48: {1000, 48}, 1008: {1000, 1008}, 56 << 10: {1000, 50016}, 5 * mib: {3, 5 * mib},
	} {
		class := classes.Where("size", size).One(t)
		if class.Int("live_count") != want.count || class.Int("live_bytes") != want.count*want.each || class.Text("allocator") != "glibc" {
			t.Errorf("got %v, want %+v", class, want)
		}
	}
}
