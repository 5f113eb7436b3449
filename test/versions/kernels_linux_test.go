package versions

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// shared is what the four processes of sharer.c hold together.
const shared = 100 * mib

// goProgram builds one that holds 16 MiB, prints a line and waits for input.
func goProgram(t *testing.T) string {
	path := filepath.Join(harness.Dir(t), "plain")
	build := exec.Command("go", "-C", testenv.Repo("test", "golang", "testdata"), "build", "-buildvcs=false", "-o", path, "./plain")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	harness.Run(t, build)
	return path
}

// checkProfile wants the block to be profiled once, although four processes have it.
func checkProfile(t *testing.T, file string) {
	t.Helper()
	harness.Near(t, "the profile", liveIn(t, file, "malloc", "hold_block"), shared, 1)
}

func TestNothingVanishesWhereNewerCallsAreRefused(t *testing.T) {
	t.Parallel()
	refuse, sharer := testenv.CompileC(t, t.TempDir(), "testdata/refuse.c"), testenv.CompileC(t, t.TempDir(), "testdata/sharer.c")
	plain := goProgram(t)
	for name, errno := range map[string]syscall.Errno{"ENOSYS": syscall.ENOSYS, "EPERM": syscall.EPERM} {
		t.Run(name, func(t *testing.T) {
			memcensus := func(command string, args ...string) (file string) {
				file = filepath.Join(t.TempDir(), "old.census")
				words := []string{strconv.Itoa(int(errno)), harness.Binary(t), command, "-o", file}
				harness.Run(t, exec.Command(refuse, append(words, args...)...))
				return file
			}
			snap := func(words ...string) string {
				program := harness.Start(t, exec.Command(words[0], words[1:]...))
				program.Line()
				return memcensus("snap", "--timeout", "50s", program.PID())
			}
			harness.Near(t, "go/heap", inLedger(t, snap(plain), "go/heap"), 16*mib, 5)
			file := snap(sharer, "forked")
			harness.Near(t, "malloc", inLedger(t, file, "malloc"), shared, 2)
			harness.Near(t, "what the four heaps hold", inLedger(t, file, "malloc/live"), 4*shared, 2)

			file = snap(sharer, "mapped")
			harness.Near(t, "the shared memory", inLedger(t, file, "shared"), shared, 1)
			if summary := harness.Summary(t, file); os.Geteuid() == 0 && summary["lower_bound"] != false {
				t.Errorf("its size was not read: %v", summary)
			}

			file = memcensus("run", "--heap", "--", "sh", "-c", `exec "$@"`, "sh", sharer, "forked", harness.Binary(t), "ctl", "dump")
			harness.Near(t, "the peak", harness.Summary(t, file).Int("peak_footprint"), shared, 5)
			checkProfile(t, file)
		})
	}
}

// inGVisor runs a script in a sandbox, and returns the recording that it has left at $FILE and all that it said.
func inGVisor(t *testing.T, v testenv.Version, script string, args ...string) (file, said string) {
	t.Helper()
	file = filepath.Join(harness.Dir(t), "sandbox.census")
	// What the sandbox writes stays inside it.
	script = fmt.Sprintf(`M=%s FILE=%s; { %s; } >&2; cat $FILE`, harness.Binary(t), file, script)
	words := []string{"--root", harness.Dir(t), "--network=none", "--ignore-cgroups", "do", "/bin/sh", "-c", script, "sh"}
	result := harness.Run(t, exec.Command(v.Program(t, "runsc"), append(words, args...)...))
	if err := os.WriteFile(file, []byte(result.Stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	return file, result.Stderr
}

func checkSharedOnce(t *testing.T, file, said string) {
	t.Helper()
	summary := harness.Summary(t, file)
	peak, margin := summary.Int("peak_footprint"), summary.Int("margin")
	var largest int64
	for _, dump := range harness.Table(t, file, "dumps").Where("settled", true) {
		largest = max(largest, dump.Int("footprint"))
	}
	harness.Near(t, "the largest dump", largest, shared, 15)
	if summary["estimated"] != true || summary["lower_bound"] != false || max(peak-shared, shared-peak) > margin {
		t.Errorf("the summary is %v", summary)
	}
	harness.Says(t, strings.ToLower(said), "footprint about")
	harness.Says(t, said, "gVisor does not say which pages are shared")
	harness.CheckSums(t, file)
}

func TestUnderGVisor(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	sharer, plain, classes := testenv.CompileC(t, harness.Dir(t), "testdata/sharer.c"), goProgram(t), compileHolder(t)
	testenv.EachVersion(t, "gVisor", func(t *testing.T, v testenv.Version) {
		t.Run("snap and budgets", func(t *testing.T) {
			file, said := inGVisor(t, v, `$1 forked | { read pid; $M snap -o $FILE --timeout 50s $pid; kill $pid; }`, sharer)
			checkSharedOnce(t, file, said)
			harness.Says(t, said, "has no pagemap")
			const holds, undecided, broken = 0, 1, 3
			for limit, want := range map[string]int{"200M": holds, "100M": undecided, "40M": broken} {
				if result := harness.Try(t, harness.Command(t, "check", file, "--max-peak", limit)); result.Code() != want {
					t.Errorf("a limit of %s gives %v", limit, result)
				}
			}
		})
		t.Run("record", func(t *testing.T) {
			file, said := inGVisor(t, v, `$1 mapped | { read pid; $M record --heap -o $FILE --duration 1s $pid; `+
				`$M record -o $FILE --duration 1s $pid; kill $pid; }`, sharer)
			checkSharedOnce(t, file, said)
			harness.Says(t, said, "start it with `memcensus run --heap`")
		})
		t.Run("run", func(t *testing.T) {
			file, said := inGVisor(t, v, `$M run --heap -o $FILE -- sh -c 'exec "$@"' sh $1 forked $M ctl dump`, sharer)
			checkSharedOnce(t, file, said)
			checkProfile(t, file)
		})
		t.Run("a Go program", func(t *testing.T) {
			_, said := inGVisor(t, v, `mkfifo $FILE.in; $1 <$FILE.in | { exec 3>$FILE.in; read line; $M snap -o $FILE --name '^plain$'; }`, plain)
			harness.Says(t, said, "its Go memory is not divided up: this kernel, like gVisor, has no pagemap")
		})
		for heap, words := range map[string][]string{
			"java": {testenv.Program(t, "java"), "-Xmx256m", "-XX:+UseSerialGC", "-cp", classes, "Holder"},
			"v8":   {testenv.Program(t, "node"), "--expose-gc", "--no-turbo-inlining", testenv.Repo("test/versions/testdata/holder.cjs")},
		} {
			t.Run(heap, func(t *testing.T) {
				file, _ := inGVisor(t, v, `mkfifo $FILE.in; $M run --heap --heap-interval 32K --provider-timeout 40s -o $FILE -- "$@" <$FILE.in | `+
					`{ exec 3>$FILE.in; read line; $M ctl dump; }`, words...)
				harness.Near(t, "the profile", liveIn(t, file, heap, "holdBlocks"), held, sampledPercent)
			})
		}
	})
}
