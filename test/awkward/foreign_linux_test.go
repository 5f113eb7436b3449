package awkward

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

type builder = func(*testing.T, string) []string

const says32Bit, saysProcessor, saysHidden = "is a 32-bit program", "code for another processor", "hides the profiler's library"

var greeter32 = compiled("greeter.c", []string{"-m32"})

// foreignPrograms cannot load the shim, or could tell that it is there.
var foreignPrograms = []program{
	{name: "32-bit", command: greeter32, prints: "hello", says: says32Bit},
	{name: "32-bit child", command: joined(compiled("starter.c", nil), greeter32), prints: "every way worked", says: says32Bit},
	{name: "32-bit in PATH", command: joined(shell(`PATH=$PATH:. env greeter`), greeter32), prints: "hello", says: says32Bit},
	{name: "32-bit interpreter", command: scriptFor(greeter32), prints: "hello /", says: says32Bit},
	{name: "32-bit interpreter of a child", command: joined(words("env"), scriptFor(greeter32)), prints: "hello /"},
	{name: "emulated", command: emulatedGreeter, prints: "hello", says: saysProcessor},
	{name: "emulated child", command: joined(words("env"), emulatedGreeter), prints: "hello", says: saysProcessor},
	{name: "musl", command: joined(compiled("starter.c", nil), muslGreeter), prints: "every way worked"},
	{name: "musl where the shim is hidden", command: hidden(muslGreeter), prints: "hello", says: saysHidden},
	{name: "chroot", command: inChroot, prints: "every way worked", says: saysHidden},
	{name: "mount namespace", command: hidden(shell("sleep 1.5; echo up")), prints: "up", says: "must let it use"},
	{name: "no place for the profiler", parent: nowhereToInstall, command: words("echo", "up"), prints: "up", says: "set TMPDIR"},
	{name: "ldd", command: shell(`ldd /bin/sh | cut -d' ' -f1`), prints: "libc.so"},
	{
		name: "a preloaded library that looks up symbols", prints: "next 0, JVM 0",
		command: joined(shell(`LD_PRELOAD="$LD_PRELOAD $1" /bin/true`), compiled("next.c", []string{"-shared", "-fPIC"})),
	},
}

// joined has each command start the next.
func joined(commands ...builder) builder {
	return func(t *testing.T, dir string) (all []string) {
		for _, command := range commands {
			all = slices.Concat(all, command(t, dir))
		}
		return all
	}
}

// hidden runs a command where root's copies of the agents cannot be seen.
func hidden(command builder) builder {
	return func(t *testing.T, dir string) []string {
		testenv.Root(t)
		return joined(words("unshare", "--mount"), shell(`mount -t tmpfs none /var/cache && exec "$@"`), command)(t, dir)
	}
}

// nowhereToInstall is a parent under which no writable folder may hold a library.
func nowhereToInstall(t *testing.T, dir string) []string {
	testenv.Root(t)
	const script = `for d in /var/cache /dev/shm /tmp/memcensus-heap-0; do mkdir -p $d && mount -t tmpfs -o noexec none $d || exit; done
		exec env -u HOME -u XDG_CACHE_HOME -u TMPDIR "$@"`
	return joined(words("unshare", "--mount"), shell(script))(t, dir)
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	// Another test's child could hold a descriptor of ours, and the kernel runs no file that is open for writing.
	harness.Run(t, exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, path, content))
	return path
}

func scriptFor(interpreter builder) builder {
	return func(t *testing.T, dir string) []string {
		return []string{write(t, dir, "script", "#! "+interpreter(t, dir)[0]+"\n")}
	}
}

func greeterFrom(t *testing.T, dir, compiler string) string {
	path := filepath.Join(dir, "greeter")
	source := testenv.Repo("test", "awkward", "testdata", "greeter.c")
	harness.Run(t, exec.Command(testenv.Program(t, compiler), "-o", path, source))
	return path
}

func muslGreeter(t *testing.T, dir string) []string { return []string{greeterFrom(t, dir, "musl-gcc")} }

func emulatedGreeter(t *testing.T, dir string) []string {
	greeter := greeterFrom(t, dir, "aarch64-linux-gnu-gcc")
	return words("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", greeter)(t, dir)
}

// inChroot starts programs in a root that has only the system's own.
func inChroot(t *testing.T, dir string) []string {
	testenv.Root(t)
	root := filepath.Join(dir, "root")
	if err := os.Mkdir(root, 0o755); err != nil {
		t.Fatal(err)
	}
	const fill = `for d in bin lib lib64 usr; do
		[ ! -e /$d ] || { mkdir -p root/$d && mount --rbind -o ro /$d root/$d; } || exit; done; exec "$@"`
	return joined(words("unshare", "--mount"), shell(fill), compiled("starter.c", nil, root, "/bin/echo"))(t, dir)
}
