package jvm

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	nativeSource = "testdata/Native.java"
	buffersRow   = "malloc/live/nio/direct-buffers"
)

var nativeCompiled sync.Once

// native returns the command line of Native, which runs on every tested JDK.
func native(t *testing.T, j jdk, options ...string) []string {
	nativeCompiled.Do(func() {
		harness.Run(t, exec.Command(defaultJDK(t).tool("javac"), "-source", "8", "-target", "8", "-d", classes(t), nativeSource))
	})
	return slices.Concat([]string{j.tool("java"), "-Xmx1g"}, options, []string{"Native"})
}

func jdkOf(t *testing.T, version testenv.Version) jdk {
	if version.Source == "system" {
		return defaultJDK(t)
	}
	return jdk(version.Dir)
}

func liveIn(t *testing.T, stacks harness.Rows, method string) int64 {
	t.Helper()
	return stacks.Planted(t, nativeSource, "Native."+method).Sum("live_bytes")
}

func buffersIn(t *testing.T, file string) int64 {
	t.Helper()
	return harness.Table(t, file, "ledger", "--at", "last").Where("path", buffersRow).Sum("bytes")
}

func TestNativeMemoryHasItsJavaCallers(t *testing.T) {
	testenv.EachVersion(t, "JDK", func(t *testing.T, version testenv.Version) {
		t.Parallel()
		// With -Xbatch a hot method is surely compiled by the end of its loop.
		s, r := launch(t, native(t, jdkOf(t, version), "-Xbatch"), "")
		s.do("direct 60", "compiled 30", "release 10", "deflaters 100", "deoptimized 7")
		want := map[string]int64{"direct": 60 * mib, "hot": 20 * mib, "inlined": 20 * mib, "assuming": 7 * mib}
		if hasArenas := !slices.Contains([]string{"8", "11", "17"}, version.Number); hasArenas {
			s.do("arena 9")
			want["arena"] = 9 * mib
		}
		r.ctl("dump")
		stacks := r.stacks("malloc")
		for method, bytes := range want {
			// Classes that a method loads are charged to it too.
			harness.Near(t, "what "+method+" holds", liveIn(t, stacks, method), bytes, 100*1.5*mib/float64(bytes))
		}
		harness.Near(t, "what zlib holds for deflaters", liveIn(t, stacks, "deflaters"), 100*(262<<10), 25)
		largest := stacks.Planted(t, nativeSource, "Native.direct")[0]["frames"].([]any)
		for _, frame := range []string{"JavaMain", "Native.main", "java.nio.ByteBuffer.allocateDirect"} {
			if !slices.Contains(largest, any(frame)) || slices.Contains(largest, any("[generated code]")) {
				t.Errorf("the stack lacks %s, or has generated code: %v", frame, largest)
			}
		}
		harness.Near(t, "the direct buffers", buffersIn(t, r.file), s.ask("pool"), 0)
		s.Finish()
		harness.CheckSums(t, r.file)
		harness.Says(t, harness.Memcensus(t, "report", r.file).Stdout, "Native.direct (Native.java:")
	})
}

func TestAnAttachedJVMHasThemToo(t *testing.T) {
	s := start(t, command(t, native(t, defaultJDK(t))...))
	s.do("direct 5")
	r := record(t, s.pid, "--heap")
	harness.Eventually(t, "new buffers are seen", func() bool {
		s.do("direct 1")
		r.ctl("dump")
		return liveIn(t, r.stacks("malloc"), "direct") > 0
	})
	s.do("compiled 30")
	r.ctl("dump")
	harness.Near(t, "what hot holds", liveIn(t, r.stacks("malloc"), "hot"), 30*mib, 2)
	r.stop()
	s.do("direct 1")
}

func TestDirectBuffersAreReadFromOutside(t *testing.T) {
	testenv.EachVersion(t, "JDK", func(t *testing.T, version testenv.Version) {
		t.Parallel()
		// Pointers are narrow, wide, or narrow with a base; and headers have one word or more.
		variants := map[string][]string{
			"17": {"-XX:-UseCompressedOops -XX:+UseSerialGC", "-XX:HeapBaseMinAddress=40g -XX:+UseParallelGC"},
			"25": {"-XX:+UseCompactObjectHeaders", "-XX:+UseShenandoahGC"},
		}
		for _, options := range append(variants[version.Number], "") {
			s := start(t, command(t, native(t, jdkOf(t, version), strings.Fields(options)...)...))
			s.do("direct 40", "gc")
			pool := s.ask("pool")
			file, _ := snap(t, s.pid)
			harness.Near(t, "the direct buffers under "+options, buffersIn(t, file), pool, 0)
			harness.CheckSums(t, file)
			s.Finish()
		}
	})
}

func TestTheRowOfDirectBuffersFollowsTheirRelease(t *testing.T) {
	s := start(t, command(t, native(t, defaultJDK(t))...))
	r := record(t, s.pid)
	s.do("direct 40")
	r.ctl("dump")
	harness.Near(t, "the direct buffers", buffersIn(t, r.file), s.ask("pool"), 0)
	s.do("drop", "gc")
	harness.Eventually(t, "the JVM has freed them", func() bool { return s.ask("pool") < mib })
	r.ctl("dump")
	harness.Near(t, "what is left of them", buffersIn(t, r.file), s.ask("pool"), 0)
	r.stop()
}

func TestAWreckedJVMIsWalkedWithoutHarm(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the program has machine code for x86-64")
	}
	file, wreck := newFile(t), testenv.CompileC(t, harness.Dir(t), "testdata/wreck.c")
	library := filepath.Join(string(defaultJDK(t)), "lib", "server", "libjvm.so")
	result := harness.Memcensus(t, "run", "-q", "--heap", "--heap-interval", "0", "-o", file, "--", wreck, library)
	harness.Says(t, result.Stdout, "survived")
	// Some of the random words pass for methods, which shows that they were followed.
	isManaged := func(location any) bool {
		place, _ := location.(map[string]any)
		return place["module"] == nil && place["file"] != nil
	}
	if !slices.ContainsFunc(harness.Table(t, file, "stacks", "--at", "last"), func(row harness.Row) bool {
		locations, _ := row["locations"].([]any)
		return slices.ContainsFunc(locations, isManaged)
	}) {
		t.Error("no stack has a Java frame")
	}
}
