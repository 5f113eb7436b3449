//go:build linux && amd64

package heap

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// These tests link an allocator into the program.

var archives = map[string]string{"JEMALLOC": "libjemalloc_pic.a", "TCMALLOC": "libtcmalloc_minimal.a"}

// linking returns the flags that link an allocator's archive.
func linking(t *testing.T, macro string, more ...string) []string {
	t.Helper()
	path, _ := exec.Command(testenv.Program(t, "gcc"), "-print-file-name="+archives[macro]).Output()
	if !filepath.IsAbs(string(path)) {
		testenv.Unavailable(t, "needs %s", archives[macro])
	}
	t.Setenv("OTHER_ALLOCATOR", "1")
	return append(more, "-D"+macro, "-Wno-use-after-free", strings.TrimSpace(string(path)), "-lstdc++", "-lm")
}

func expectEach(t *testing.T, heaps []source.HeapState, entryPoints ...string) {
	t.Helper()
	expectNoProblems(t, heaps)
	for _, name := range entryPoints {
		expect(t, profilesOf(heaps), "via_"+name, throughEachEntryPoint)
	}
	for _, p := range profilesOf(heaps) {
		if p.Heap == model.MmapHeap && len(p.Samples) > len(under([]model.Profile{p}, p.Heap, "map_for_itself")) {
			t.Errorf("the allocator's mappings are counted beside its blocks: %q", p.Samples[0].Stack.Names())
		}
	}
}

func TestEveryLinkedEntryPointIsCountedOnce(t *testing.T) {
	for macro := range archives {
		for _, flag := range []string{"-pie", "-no-pie", "-Wl,-s,--export-dynamic"} {
			t.Run(macro+flag, func(t *testing.T) {
				heaps, _ := profile(t, exact, compile(t, "gcc", "entry_points.c", linking(t, macro, flag)...))
				expectNoProblems(t, heaps)
				if strings.Contains(flag, "-s,") {
					// The program's functions have lost their names, and only a C++ runtime adds a block.
					if all := sum(allSamples(heaps)); all.liveCount/10 != 10*throughEachEntryPoint.liveCount/10 {
						t.Errorf("in all it has %+v", all)
					}
					return
				}
				expectEach(t, heaps, "malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc",
					"posix_memalign", "valloc", "failed_realloc", "extension")
			})
		}
	}
}

func allSamples(heaps []source.HeapState) (samples []model.Sample) {
	for _, p := range profilesOf(heaps) {
		if p.Heap != model.MmapHeap {
			samples = append(samples, p.Samples...)
		}
	}
	return samples
}

func TestLinkedOperatorsAreCountedOnceAndMayThrow(t *testing.T) {
	for macro := range archives {
		t.Run(macro, func(t *testing.T) {
			program := compile(t, "g++", "operators.cc", linking(t, macro)...)
			operators := []string{"new", "new_array", "new_nothrow", "new_aligned", "new_array_aligned_nothrow"}
			heaps, _ := profile(t, exact, program)
			expectEach(t, heaps, operators...)

			// The operators call each other, which must not give the bytes a second chance.
			const interval, runs = 8192, 10
			s := newSource(t, source.HeapOptions{Interval: model.Known(interval)})
			for range runs {
				launch(t, s, program).finish()
			}
			profiles, truth := profilesOf(s.Ended()), float64(runs*throughEachEntryPoint.bytes)
			for _, name := range operators {
				ratio := float64(sum(under(profiles, "malloc", "via_"+name)).bytes) / truth
				if math.Abs(ratio-1) > 6*math.Sqrt(interval/truth) {
					t.Errorf("%s is estimated at %.3f of the truth", name, ratio)
				}
			}
		})
	}
}

func TestProgramsOwnOperatorsAreLeftAlone(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "g++", "own_operators.cc", linking(t, "JEMALLOC", "-fno-sized-deallocation")...))
	expectNoProblems(t, heaps)
	const slabs, slabBytes = 1000, 4096
	if got := sum(under(profilesOf(heaps), "malloc", "via_pool")); got.bytes != slabs*slabBytes || got.liveCount != slabs {
		t.Errorf("the pool has %+v, want %d slabs", got, slabs)
	}
}

// Rust's jemallocator builds jemalloc with this prefix, and leaves malloc to libc.
func TestRustsJemallocIsSeenBesideLibcs(t *testing.T) {
	flags, renamed := linking(t, "JEMALLOC"), filepath.Join(t.TempDir(), "librjem.a")
	archive := slices.IndexFunc(flags, filepath.IsAbs)
	args := []string{flags[archive], renamed}
	for _, name := range strings.Fields("malloc calloc realloc free memalign aligned_alloc posix_memalign valloc " +
		"malloc_usable_size mallocx rallocx xallocx dallocx sdallocx") {
		args = append(args, "--redefine-sym="+name+"=_rjem_"+name)
		if strings.HasSuffix(name, "x") {
			flags = append(flags, "-D"+name+"=_rjem_"+name)
		}
	}
	tool(t, "objcopy", args...)
	flags[archive] = renamed
	heaps, _ := profile(t, exact, compile(t, "gcc", "entry_points.c", flags...))
	expectEach(t, heaps, "malloc", "realloc", "extension")
}

func TestLinkedAllocatorIsFollowedThroughThreadsAndExec(t *testing.T) {
	program := compile(t, "gcc", "threads.c", linking(t, "JEMALLOC")...)
	t.Setenv("MALLOC_CONF", "background_thread:true")
	heaps, _ := profile(t, exact, "sh", "-c", program+" trade; true")
	expect(t, profilesOf(heaps), "trade", totals{800000, 400000 * 140, 64, 64 * 100})
	expectNoProblems(t, heaps)
}

func TestStrippedProgramIsToldTheFixWhichWorks(t *testing.T) {
	program := compile(t, "gcc", "entry_points.c", linking(t, "JEMALLOC")...)
	debugFile := filepath.Join(t.TempDir(), "debug")
	tool(t, "objcopy", "--only-keep-debug", program, debugFile)
	tool(t, "objcopy", "--strip-all", program)
	expectUnseen := func() {
		t.Helper()
		heaps, _ := profile(t, exact, program)
		if len(heaps[0].Problems) != 1 || len(allSamples(heaps)) > 0 {
			t.Errorf("it has %d samples and the problems %v", len(allSamples(heaps)), heaps[0].Problems)
		}
		expectProblem(t, heaps[0].Problems, "jemalloc built in, whose blocks cannot be seen without the program's symbols")
	}
	expectUnseen()
	must(t, os.Rename(compile(t, "gcc", "threads.c", linking(t, "JEMALLOC")...), program+".debug"))
	expectUnseen()

	must(t, os.Rename(debugFile, program+".debug"))
	heaps, _ := profile(t, exact, program)
	expectNoProblems(t, heaps)
	if all := sum(allSamples(heaps)); all.liveCount/10 != 10*throughEachEntryPoint.liveCount/10 {
		t.Errorf("with its debug file it has %+v", all)
	}
}

// onEachProcessor runs a test with a way to profile prefixed.c, built with some flags.
func onEachProcessor(t *testing.T, test func(t *testing.T, run func(flags ...string) []source.HeapState)) {
	t.Run("amd64", func(t *testing.T) {
		test(t, func(flags ...string) []source.HeapState {
			heaps, _ := profile(t, exact, compile(t, "gcc", "prefixed.c", flags...))
			return heaps
		})
	})
	t.Run("arm64", func(t *testing.T) {
		test(t, func(flags ...string) []source.HeapState {
			heaps, _ := profile(t, onArm64(exact), emulated(t, "prefixed.c", flags...)...)
			return heaps
		})
	})
}

func TestPrefixedAllocatorIsSeenBesideLibcs(t *testing.T) {
	onEachProcessor(t, func(t *testing.T, run func(...string) []source.HeapState) {
		for _, flag := range []string{"-pie", "-no-pie", "-O0"} {
			heaps := run(flag)
			expectEach(t, heaps, "libc", "malloc", "zalloc", "zalloc_small", "new", "new_nothrow", "aligned", "realloc", "strdup")
			expect(t, profilesOf(heaps), "in_child", leaked(10, 100))
			if got := sum(under(profilesOf(heaps), model.MmapHeap, "map_for_itself")); got.liveBytes != 1<<20 {
				t.Errorf("%s: the program's own mapping is %+v", flag, got)
			}
		}
	})
}

func TestShimLeavesCodeAloneThatItCannotHookWhole(t *testing.T) {
	onEachProcessor(t, func(t *testing.T, run func(...string) []source.HeapState) {
		for macro, reason := range map[string]string{"INLINED": "has inlined it", "LOOPS": "cannot be moved safely"} {
			heaps := run("-D" + macro)
			expectProblem(t, heaps[len(heaps)-1].Problems, reason)
			expect(t, profilesOf(heaps), "via_libc", throughEachEntryPoint)
			expect(t, profilesOf(heaps), "via_malloc", totals{})
		}
	})
}

func TestShimLeavesCodeAloneOnceThereAreThreads(t *testing.T) {
	library := compile(t, "gcc", "early_thread.c", "-shared", "-fPIC")
	heaps, _ := profile(t, exact, compile(t, "gcc", "prefixed.c", "-Wl,--no-as-needed", library))
	expectProblem(t, heaps[len(heaps)-1].Problems, "had started a thread")
	expect(t, profilesOf(heaps), "via_malloc", totals{})
}

func TestFreesThatGoUnseenAreReported(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "gcc", "prefixed.c"), "destroy")
	expectProblem(t, heaps[0].Problems, "went unseen")
}

func TestProgramThatDeniesItselfWritableCodeIsLeftAlone(t *testing.T) {
	const refuseExecGain = 1
	if _, err := unix.PrctlRetInt(unix.PR_GET_MDWE, 0, 0, 0, 0); err != nil {
		t.Skip("the kernel has no PR_SET_MDWE")
	}
	script := fmt.Sprintf("import ctypes, os, sys; assert not ctypes.CDLL(None).prctl(%d, %d, 0, 0, 0); "+
		"os.execv(sys.argv[1], sys.argv[1:])", unix.PR_SET_MDWE, refuseExecGain)
	heaps, _ := profile(t, exact, testenv.Program(t, "python3"), "-c", script, compile(t, "gcc", "prefixed.c"))
	expectProblem(t, heaps[len(heaps)-1].Problems, "a security policy forbids")
	expect(t, profilesOf(heaps), "via_libc", throughEachEntryPoint)
}

// ledgerAtCheckpoint returns the ledger of a command that stops once, and what the recorder said.
func ledgerAtCheckpoint(t *testing.T, words ...string) (harness.Rows, string) {
	command, file := recorder(t, everyAllocation, words...)
	program := harness.Start(t, command)
	program.Line()
	harness.Memcensus(t, "ctl", "--recorder", program.PID(), "dump")
	program.Say("")
	answer := program.Wait().Stderr
	harness.CheckSums(t, file)
	at := harness.Table(t, file, "dumps").Where("trigger", "explicit").One(t).Int("dump")
	return harness.Table(t, file, "ledger", "--at", "all").Where("dump", int(at)), answer
}

func TestUnusedAllocatorCostsNothing(t *testing.T) {
	for _, flag := range []string{"-pie", "-DINLINED"} {
		ledger, answer := ledgerAtCheckpoint(t, compile(t, "gcc", "prefixed.c", flag), "unused")
		harness.Near(t, "the live heap", ledger.Under("malloc/live").Sum("bytes"), throughEachEntryPoint.liveBytes, 1)
		harness.Says(t, answer, "malloc heap")
		if len(ledger.Under("malloc/free")) == 0 || strings.Contains(answer, "mimalloc") {
			t.Errorf("%s: the ledger is %v, and the answer:\n%s", flag, ledger, answer)
		}
	}
}

func TestLinkedAllocatorsMemoryIsMallocs(t *testing.T) {
	for macro := range archives {
		ledger, _ := ledgerAtCheckpoint(t, compile(t, "gcc", "beyond_live.c", linking(t, macro)...), "wait")
		harness.Near(t, macro+"'s live heap", ledger.Under("malloc/live").Sum("bytes"), 24*harness.MiB, 3)
		if free := ledger.Under("malloc/free").Sum("bytes"); free < 40*harness.MiB {
			t.Errorf("%s holds %d bytes free, of 48 MiB that were freed", macro, free)
		}
		harness.Near(t, "the program's mapping", ledger.Under("mmap/beyond_live/map_and_touch").Sum("bytes"), 16*harness.MiB, 0)
	}
}

func TestPythonsOwnMimallocIsNamedOnlyIfItIsUsed(t *testing.T) {
	testenv.EachVersion(t, "Python", func(t *testing.T, v testenv.Version) {
		command := []string{filepath.Join(v.Dir, "bin", "python3"), "-c", "x = [str(i) for i in range(1000)]"}
		heaps, _ := profile(t, sampled, command...)
		expectNoProblems(t, heaps)
		// Releases before 3.13 lack it. A free-threaded build always uses it, and has its objects profiled.
		if v.Number >= "3.13" && !strings.HasSuffix(v.Number, "t") {
			t.Setenv("PYTHONMALLOC", "mimalloc")
			heaps, _ := profile(t, sampled, command...)
			expectProblem(t, heaps[0].Problems, "mimalloc built in")
		}
	})
}

func TestDecoderAgreesWithObjdump(t *testing.T) {
	// Between them these have every kind of instruction, AVX-512 too.
	var libraries []string
	for _, name := range []string{"libc.so.6", "libm.so.6"} {
		path, err := exec.Command(testenv.Program(t, "gcc"), "-print-file-name="+name).Output()
		must(t, err)
		libraries = append(libraries, strings.TrimSpace(string(path)))
	}
	listing, err := exec.Command(testenv.Program(t, "objdump"), append(libraries, "-dj.text", "--insn-width=15")...).Output()
	must(t, err)

	var input strings.Builder
	var lines, wanted []string
	seen := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(line, "\t")
		// objdump joins fwait to the instruction after it.
		if len(fields) != 3 || seen[fields[1]] || strings.HasPrefix(fields[1], "9b ") {
			continue
		}
		seen[fields[1]] = true
		var distance int64
		if before, _, hasTarget := strings.Cut(fields[2], " <"); hasTarget && !strings.HasPrefix(before, "xbegin") {
			address, _ := strconv.ParseInt(strings.Trim(fields[0], " :"), 16, 64)
			target, _ := strconv.ParseInt(before[strings.LastIndexByte(before, ' ')+1:], 16, 64)
			distance = target - address
		}
		fmt.Fprintln(&input, fields[1])
		lines, wanted = append(lines, line), append(wanted, fmt.Sprint(len(strings.Fields(fields[1])), distance))
	}
	decoder := exec.Command(compile(t, "gcc", "decode.c", "-fno-strict-aliasing"))
	decoder.Stdin = strings.NewReader(input.String())
	output, err := decoder.Output()
	must(t, err)
	got := strings.Split(strings.TrimSpace(string(output)), "\n")
	if len(got) != len(wanted) || len(got) < 10000 {
		t.Fatalf("%d answers for %d instructions", len(got), len(wanted))
	}
	for i := range got {
		if got[i] != wanted[i] {
			t.Fatalf("got %s, want %s, for %s", got[i], wanted[i], lines[i])
		}
	}
}
