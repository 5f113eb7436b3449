package awkward

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// restrictedPrograms leave the heap shim little to work with. It must profile them or stand aside.
var restrictedPrograms = slices.Concat(
	checkedPrograms, sandboxedPrograms, smallStackPrograms, limitedPrograms, linkedPrograms,
)

const (
	saysSanitizer = "runs under a sanitizer"
	saysFilter    = "seccomp filter"
	saysLimit     = "raise `ulimit -v` or `ulimit -d`"
)

var checkedPrograms = []program{
	{
		name: "suppressed leak", command: checked("g++ -fsanitize=address", "known"),
		prints: "known_leak\n", says: saysSanitizer,
	},
	{
		name: "ASan with options set on the way", prints: "in new_leaks", says: saysSanitizer,
		command: checked("g++ -fsanitize=address -DOWN_DEFAULTS", "leaks", "env", "ASAN_OPTIONS=detect_leaks=1"),
	},
	{
		name: "ASan with options removed by a static program", prints: "done", says: saysSanitizer,
		command: joined(compiled("unsetter.c", []string{"-static"}, "ASAN_OPTIONS"), compiled("leakless.c", []string{"-fsanitize=address"})),
	},
	{name: "gcc's ASan", command: checked("g++ -fsanitize=address", "leaks"), prints: "in new_leaks", says: saysSanitizer},
	{
		name: "gcc's static ASan", command: checked("g++ -fsanitize=address -static-libasan", "leaks"),
		prints: "in new_leaks", says: saysSanitizer,
	},
	{name: "gcc's LSan", command: checked("g++ -fsanitize=leak", "leaks"), prints: "in new_leaks", says: saysSanitizer},
	{name: "gcc's TSan", command: checked("g++ -fsanitize=thread", "freed"), prints: "use-after-free", says: saysSanitizer},
	{name: "UBSan", command: checked("g++ -fsanitize=undefined", "overflow"), prints: "signed integer overflow"},
	{
		name: "clang's ASan", command: checked("clang++ -fsanitize=address", "leaks"),
		prints: "in new_leaks", says: saysSanitizer,
	},
	{
		name: "clang's MSan", command: checked("clang++ -fsanitize=memory -fsanitize-memory-track-origins", "uninitialized"),
		prints: "created by a heap allocation", says: saysSanitizer,
	},
	{
		// Valgrind's heap lies near 100 million by default, as do the loader's counts of cycles,
		// which then pass for pointers into a leaked block.
		name: "Valgrind", command: checked("g++", "leaks", "valgrind", "-q", "--leak-check=full", "--aspace-minaddr=0x200000000"),
		prints: "new_leaks", says: "runs under Valgrind",
	},
}

// checked runs faulty.cc, and prints its status and its report, less the addresses and pids that vary.
func checked(build, fault string, checker ...string) func(*testing.T, string) []string {
	const script = `{ "$@"; echo "status $?"; } 2>&1 | sed -E 's/0x[0-9a-fA-F]+|==[0-9]+==|[pt]id=[0-9]+//g'`
	return func(t *testing.T, dir string) []string {
		compiler, flags, _ := strings.Cut(build, " ")
		source := testenv.Repo("test", "awkward", "testdata", "faulty.cc")
		args := append(strings.Fields(flags), "-std=c++17", "-gdwarf-4", "-pthread", "-o", dir+"/faulty", source)
		harness.Run(t, exec.Command(testenv.Program(t, compiler), args...))
		if len(checker) > 0 {
			testenv.Program(t, checker[0])
		}
		if err := os.WriteFile(filepath.Join(dir, "known"), []byte("leak:known_leak\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		options := []string{"LSAN_OPTIONS=suppressions=known", "UBSAN_OPTIONS=print_stacktrace=1"}
		return slices.Concat([]string{"env"}, options, []string{"sh", "-c", script, "sh"}, checker, []string{"./faulty", fault})
	}
}

func sandboxed(args ...string) func(*testing.T, string) []string {
	return compiled("sandboxed.c", []string{"-pthread"}, args...)
}

// sandboxBlocks is how many blocks in_sandbox allocates.
const sandboxBlocks = 60000

var inSandbox = allocates("in_sandbox", sandboxBlocks)

var sandboxedPrograms = []program{
	{name: "strict mode", command: sandboxed("strict", "prctl", "allocate"), prints: "done", check: inSandbox},
	{name: "inline strict mode", command: sandboxed("strict", "inline", "allocate"), prints: "done", check: inSandbox},
	{name: "inline filter and fork", command: sandboxed("bare", "inline", "fork"), prints: "done", check: inSandbox},
	{
		name: "filter on all threads", command: sandboxed("bare", "tsync", "threads"), prints: "done",
		check: allocates("in_sandbox", 2*sandboxBlocks),
	},
	{name: "filter on a coroutine", command: sandboxed("bare", "syscall", "coroutine"), prints: "done"},
	{
		name: "harmless filter on a coroutine", command: sandboxed("harmless", "prctl", "coroutine"), prints: "done",
		check: inSandbox,
	},
	{
		name: "libseccomp", prints: "done",
		command: compiled("sandboxed.c", []string{"-pthread", "-DLIBSECCOMP", "-Wl,--no-as-needed", "-lseccomp"},
			"bare", "libseccomp", "coroutine"),
	},
	{name: "filter across exec", command: sandboxed("nosocket", "prctl", "exec", "true"), says: saysFilter},
	{
		name: "inline filter across exec", command: sandboxed("nosocket", "inline", "exec", "sleep", "0.5"),
		says: "started under a seccomp filter",
	},
	{
		name: "container's filter", parent: sandboxed("harmless", "prctl", "exec"), command: smallStack("coroutine"),
		prints: "done", check: allocates("on_small_stack", smallStackBlocks),
	},
	{
		name: "further filter in a container", parent: sandboxed("harmless", "prctl", "exec"),
		command: sandboxed("nosocket", "prctl", "exec", "true"), says: saysFilter,
	},
	{
		name: "container that forbids a call of the shim", parent: sandboxed("nomemfd", "prctl", "exec"),
		command: words("true"), says: "started under a seccomp filter",
	},
}

// smallStack binds its imports at the start, since the loader's lazy binding needs more stack than there is.
func smallStack(mode string) func(*testing.T, string) []string {
	return compiled("small_stack.c", []string{"-pthread", "-Wl,-z,now"}, mode)
}

const smallStackBlocks, smallStackThreads = 200, 50

func onSmallStack(name, mode string, threads int64) program {
	return program{
		name: name, command: smallStack(mode), prints: "done", check: allocates("on_small_stack", threads*smallStackBlocks),
	}
}

var smallStackPrograms = []program{
	onSmallStack("small coroutine", "coroutine", 1),
	onSmallStack("small coroutine in a forked child", "fork", 1),
	onSmallStack("small coroutine within the main stack", "array", 1),
	onSmallStack("small coroutines on many threads", "coroutines", smallStackThreads),
	onSmallStack("smallest thread stacks", "threads", smallStackThreads),
	onSmallStack("full alternate stack", "alternate", 1),
	{name: "signals on an alternate stack", command: smallStack("timer"), prints: "done"},
}

func limited(args ...string) func(*testing.T, string) []string {
	return compiled("limited.c", []string{"-pthread"}, args...)
}

// underLimit sets a limit for the program only, and not for memcensus.
func underLimit(limit string, command func(*testing.T, string) []string) func(*testing.T, string) []string {
	return func(t *testing.T, dir string) []string {
		return append(shell(`ulimit `+limit+`; exec "$@"`)(t, dir), command(t, dir)...)
	}
}

// underLeast prints the first limit, in KiB, under which a program works.
func underLeast(option string, from, step int) builder {
	return shell(fmt.Sprintf(`for limit in $(seq %d %d 8000); do
		{ (ulimit %s $limit; exec /bin/true); } 2>/dev/null && echo $limit worked && break; done`, from, step, option))
}

// held checks the profile of limited.c, which takes four blocks for each MiB and one before.
func held(mebibytes int64) func(*testing.T, string) { return allocates("hold", 4*mebibytes+1) }

var limitedPrograms = []program{
	{
		name: "mlockall", command: underLimit("-l 8192", limited("mlockall", "4")), unprivileged: true,
		prints: "done", says: "raise `ulimit -l`",
	},
	{name: "little address space", command: underLimit("-v 8000", words("ls")), says: saysLimit},
	{name: "little data", command: underLimit("-d 1000", words("ls")), says: saysLimit},
	{name: "a limit in a subshell", command: shell(`(ulimit -v 8000; exec ls); true`), says: saysLimit},
	{name: "the least address space", command: underLeast("-v", 1000, 20), prints: "worked", says: saysLimit},
	{name: "the least data", command: underLeast("-d", 20, 4), prints: "worked", says: saysLimit},
	{name: "a small main stack", command: underLimit("-s 24", words("true")), says: "raise `ulimit -s`"},
	{name: "some address space", command: underLimit("-v 30000", limited("hold", "9")), prints: "done", check: held(9)},
	{name: "all address space used", command: underLimit("-v 211000", limited("hold", "200")), prints: "done", says: saysLimit},
	{name: "setrlimit", command: limited("setrlimit", "20"), prints: "done", says: saysLimit},
	{name: "prlimit", command: limited("prlimit", "20"), prints: "done", says: saysLimit},
	{name: "prlimit by number", command: limited("syscall", "20"), prints: "done", says: saysLimit},
	{name: "setrlimit among busy threads", command: limited("threads", "20"), prints: "done", says: saysLimit},
	{name: "all of a later limit used", command: limited("prlimit", "150"), prints: "done", says: saysLimit},
	{name: "small files", command: underLimit("-f 200", limited("hold", "9")), prints: "done", check: held(9)},
	{name: "no files", command: underLimit("-f 0", limited("hold")), prints: "done", says: "raise `ulimit -f`"},
	{name: "one free descriptor", command: underLimit("-n 4", limited("hold")), prints: "done", says: "raise `ulimit -n`"},
}

// allocates checks that the profile has exactly this many blocks from a function.
func allocates(function string, count int64) func(*testing.T, string) {
	return func(t *testing.T, recording string) {
		t.Helper()
		rows := slices.DeleteFunc(harness.Table(t, recording, "stacks", "--at", "last"), func(row harness.Row) bool {
			frames, _ := row["frames"].([]any)
			return !slices.Contains(frames, any(function))
		})
		if got := rows.Sum("total_count"); got != count {
			t.Errorf("the profile has %d blocks from %s, want %d", got, function, count)
		}
	}
}
