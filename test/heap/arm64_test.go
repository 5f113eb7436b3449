//go:build linux && amd64

package heap

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/testenv"
)

// These tests run the arm64 shim under qemu-user, and read its events with the collector of this machine.

const crossCompiler = "aarch64-linux-gnu-gcc"

func onArm64(options source.HeapOptions) source.HeapOptions {
	options.ShimPath = testenv.Repo("agents", "malloc", "prebuilt", "malloc-arm64.so")
	return options
}

// emulated cross-compiles a file, and returns the command that runs it. The
// program names its libraries by their paths here, where the collector finds them.
func emulated(t *testing.T, file string, flags ...string) []string {
	t.Helper()
	emulator := testenv.Program(t, "qemu-aarch64")
	printed, err := exec.Command(testenv.Program(t, crossCompiler), "-print-file-name=ld-linux-aarch64.so.1").Output()
	must(t, err)
	loader := filepath.Clean(strings.TrimSpace(string(printed)))
	if !filepath.IsAbs(loader) {
		testenv.Unavailable(t, "needs libc6-dev-arm64-cross")
	}
	link := "-Wl,--dynamic-linker=" + loader + ",--disable-new-dtags,-rpath=" + filepath.Dir(loader)
	// This processor signs pointers, by the emulator's cheap method.
	return []string{emulator, "-cpu", "max,pauth-impdef=on", compile(t, crossCompiler, file, append(flags, link)...)}
}

func TestArm64StacksEqualThoseOfLibgcc(t *testing.T) {
	for _, flag := range []string{"-fno-omit-frame-pointer", "-fomit-frame-pointer", "-mbranch-protection=pac-ret+leaf"} {
		t.Run(flag, func(t *testing.T) {
			expectStacksOfLibgcc(t, onArm64(exact), emulated(t, "shapes.c", flag)...)
		})
	}
}

func TestArm64UnwindingSurvivesFibersAndGeneratedCode(t *testing.T) {
	heaps, _ := profile(t, onArm64(exact), emulated(t, "odd_stacks.c")...)
	expectOddStacks(t, profilesOf(heaps))
}

func TestArm64FramePointersStandInForMissingTables(t *testing.T) {
	command := emulated(t, "inlined.c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-mbranch-protection=pac-ret")
	heaps, _ := profile(t, onArm64(exact), command...)
	stack := stackOfSize(t, profilesOf(heaps), 12345)
	if names := strings.Join(stack.Names(), " "); stack.Cut || !strings.HasPrefix(names, "_start ") || !strings.HasSuffix(names, "main outer") {
		t.Errorf("got %s; cut: %v", names, stack.Cut)
	}
}

func TestArm64CountsEqualTheProgramsOwn(t *testing.T) {
	churn := emulated(t, testenv.Repo("test", "workloads", "churn.c"), "-fomit-frame-pointer")
	heaps, output := profile(t, onArm64(source.HeapOptions{Interval: model.Known(0), BufferSize: 64 << 10}), append(churn, "3", "10000")...)
	var want totals
	_, err := fmt.Sscanf(output, "calls=%d bytes=%d", &want.count, &want.bytes)
	must(t, err)
	profiles := profilesOf(heaps)
	expect(t, profiles, "allocate", want)
	expect(t, profiles, "leak_small", leaked(65536, 128))
	expectNoProblems(t, heaps)
	for _, sample := range under(profiles, "malloc", "allocate") {
		if sample.Stack.Cut {
			t.Fatalf("cut stack: %q", sample.Stack.Names())
		}
	}
}

func TestArm64EntryPointsAreCountedOnce(t *testing.T) {
	heaps, _ := profile(t, onArm64(exact), emulated(t, "entry_points.c")...)
	for _, name := range []string{"malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc", "posix_memalign", "valloc", "failed_realloc"} {
		expect(t, profilesOf(heaps), "via_"+name, throughEachEntryPoint)
	}
}

func TestArm64PagesMayHaveAnySize(t *testing.T) {
	command := emulated(t, "pages.c")
	for _, pageBytes := range []int64{4 << 10, 16 << 10, 64 << 10} {
		size := strconv.FormatInt(pageBytes, 10)
		heaps, output := profile(t, onArm64(sampled), slices.Insert(slices.Clone(command), 1, "-p", size)...)
		if output != size {
			testenv.Unavailable(t, "needs a qemu-aarch64 whose -p sets the page size, as 7.2 does")
		}
		profiles := profilesOf(heaps)
		if got := sum(under(profiles, "mmap", "map_one_byte")); got != leaked(1, pageBytes) {
			t.Errorf("with pages of %d bytes, one byte maps %+v", pageBytes, got)
		}
		expect(t, profiles, "large_blocks", leaked(10, 1<<20))
		expectNoProblems(t, heaps)
	}
}
