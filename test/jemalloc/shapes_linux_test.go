package jemalloc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestEveryVersionAgreesWithItsStatistics(t *testing.T) {
	program := compile(t, "shapes.c")
	testenv.EachVersion(t, "jemalloc", func(t *testing.T, v testenv.Version) {
		command := []string{program}
		if v.Source == "forky" { // it needs that release's glibc
			loader := find(t, filepath.Dir(v.Dir), "glibc-2.43/usr/lib/*/ld-linux*")
			command = []string{loader, "--library-path", filepath.Dir(loader), program}
		}
		s := start(t, library(t, v.Dir), "", command...)
		truth := s.take("small", "large", "threads", "holes", "drop")
		before := snap(t, s.PID())
		before.agreesWith(truth)
		harness.Near(t, "stranded", before.entry("malloc/free", "stranded_size").Int("value"), 50000*320, 10)

		purged := s.take("purge")
		releasable := before.entry("malloc/free", "trim_size").Int("value")
		harness.Near(t, "releasable", releasable, truth.Anonymous-purged.Anonymous, 2)
		truth = s.take("huge")
		snap(t, s.PID()).agreesWith(truth)
	})
}

func TestOptionsAndLinkage(t *testing.T) {
	shared, program := library(t, "/"), compile(t, "shapes.c")
	archive := find(t, "/", "usr/lib/*/libjemalloc_pic.a")
	for name, c := range map[string]struct {
		options string
		link    []string
	}{
		"linked in and stripped": {link: []string{"-DLINKED_IN", "-s", archive, "-lm"}},
		"static":                 {link: []string{"-DLINKED_IN", "-s", "-static", archive, "-lm"}},
		"no retained addresses":  {options: ",retain:false,dirty_decay_ms:0"},
		"muzzy pages":            {options: ",dirty_decay_ms:1,muzzy_decay_ms:-1"},
		"no padding":             {options: ",cache_oblivious:false"},
		"other slabs":            {options: ",slab_sizes:1-4096:9,bin_shards:1-512:4,tcache:false"},
		"profiling":              {options: ",prof:true"},
		"brk":                    {options: ",dss:primary"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			preload, path := shared, program
			if c.link != nil {
				preload, path = "", compile(t, "shapes.c", c.link...)
			}
			s := start(t, preload, c.options, path)
			truth := s.take("small", "large", "holes", "drop", "decay")
			snap(t, s.PID()).agreesWith(truth)
		})
	}
}

func TestSizeClassesDivideTheLiveBytes(t *testing.T) {
	s := start(t, library(t, "/"), "", compile(t, "shapes.c"))
	s.take("small", "large", "holes")
	got := snap(t, s.PID())
	classes := harness.Table(t, got.file, "size-classes")
	if sum := classes.Sum("live_bytes"); sum != got.size("malloc/live") {
		t.Errorf("the classes have %d bytes, of %d", sum, got.size("malloc/live"))
	}
	for _, class := range classes {
		if class.Int("size") == 320 {
			harness.Near(t, "blocks of 320 bytes", class.Int("live_count"), 50000, 1)
			return
		}
	}
	t.Errorf("no class of 320 bytes in %v", classes)
}

func TestAdviceHasNotBeenFollowed(t *testing.T) {
	program := compile(t, "shapes.c")
	for options, advice := range map[string]string{
		",dirty_decay_ms:3000000":                        "background_thread:true in MALLOC_CONF would return",
		",dirty_decay_ms:3000000,background_thread:true": `mallctl("arena.4096.purge") would return`,
		",muzzy_decay_ms:5000":                           `mallctl("arena.4096.purge") would return`,
	} {
		s := start(t, library(t, "/"), options, program)
		s.take("large", "drop")
		harness.Says(t, snap(t, s.PID()).finding(), advice)
		s.take("purge")
		if text := snap(t, s.PID()).finding(); text != "" {
			t.Errorf("after a purge: %s", text)
		}
	}
}

func TestBusyHeapHasSizes(t *testing.T) {
	program := compile(t, "shapes.c")
	s := start(t, library(t, "/"), "", program)
	truth := s.take("small", "churn")
	for range 5 {
		got := snap(t, s.PID())
		t.Log(got.size("malloc/live"), truth.Allocated, got.entry("malloc", "estimate"))
		harness.Near(t, "live", got.size("malloc/live"), truth.Allocated, 2)
		harness.CheckSums(t, got.file)
	}
}

// Nearly every extent is split or merged between two reads. Each of the 8 threads holds 32 blocks, and may
// be between a free and a malloc.
func TestAStormOfLargeBlocksHasSizes(t *testing.T) {
	s := start(t, library(t, "/"), "", compile(t, "shapes.c"))
	truth := s.take("storm")
	for range 5 {
		got := snap(t, s.PID())
		t.Log(got.size("malloc/live"), truth.Allocated, got.entry("malloc", "estimate"))
		harness.Near(t, "live", got.size("malloc/live"), truth.Allocated, 25)
	}
}

func TestAForkStaysShared(t *testing.T) {
	s := start(t, library(t, "/"), "", compile(t, "shapes.c"))
	truth := s.take("small", "large", "holes", "drop", "fork")
	state := func() [2]int64 {
		c := procfs.ParseRollup(procfs.Text(s.Process.Pid, "smaps_rollup"))
		return [2]int64{c.Anonymous.OrZero(), c.PrivateDirty.OrZero()}
	}
	before, got, after := state(), snap(t, s.PID()), state()
	if after != before {
		t.Errorf("the anonymous and private bytes went from %d to %d", before, after)
	}
	harness.Near(t, "live in both", got.nodes.Where("path", "malloc/live").Sum("size"), 2*truth.Allocated, 0.1)
	harness.CheckSums(t, got.file)
	if found := harness.Table(t, got.file, "findings").Where("kind", "fragmentation"); len(found) != 1 {
		t.Errorf("got %v, want one finding for the parent", found)
	}
}

func TestLookalikesGetTheKernelsView(t *testing.T) {
	program, bump := compile(t, "shapes.c"), compile(t, "bump.c", "-shared", "-fPIC", "-fno-builtin")
	named := filepath.Join(filepath.Dir(bump), "libjemalloc.so.1")
	if err := os.Link(bump, named); err != nil {
		t.Fatal(err)
	}
	for preload, reason := range map[string]string{bump: "version of malloc that", named: "version of jemalloc that"} {
		s := start(t, preload, "", program)
		s.take("small")
		got := snap(t, s.PID())
		if len(got.nodes) != 1 || !strings.Contains(got.entry("malloc", "walk").Text("value"), reason) {
			t.Errorf("got %v, want only the reason %q", got.nodes, reason)
		}
	}
}
