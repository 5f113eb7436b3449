//go:build linux

package symbol

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

// start runs a command that ends in program.c, and returns its pid once it is ready.
func start(t *testing.T, args ...string) (pid int, stop func()) {
	command := exec.Command(args[0], args[1:]...)
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	must(t, err)
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	stop = sync.OnceFunc(func() {
		input.Close()
		must(t, command.Wait())
	})
	t.Cleanup(stop)
	_, err = output.Read(make([]byte, 1))
	must(t, err)
	return command.Process.Pid, stop
}

// mappingOf returns the location of a process's first mapping of path.
func mappingOf(t *testing.T, pid int, path string) Location {
	for line := range strings.Lines(string(readFile(t, fmt.Sprintf("/proc/%d/maps", pid)))) {
		if at := strings.Index(line, path); at >= 0 {
			location := Location{Path: strings.TrimSpace(line[at:]), PID: pid}
			_, err := fmt.Sscanf(line, "%x-%x", &location.Start, &location.End)
			must(t, err)
			return location
		}
	}
	t.Fatalf("%s is not mapped", path)
	return Location{}
}

func TestOneFileIsOneBinary(t *testing.T) {
	program := compileProgram(t)
	id, address := buildIDOf(t, program), codeAddresses(t, program, 1)[0]
	must(t, os.Symlink(program, program+"-link"))
	resolver := newResolver(t)
	first := resolver.Open(Location{Path: program})
	if module := first.Module(); module.Path != program || module.BuildID != id {
		t.Errorf("the module is %+v", module)
	}
	var group sync.WaitGroup
	for _, location := range []Location{
		{Path: program},
		{Path: program, BuildID: id},
		{Path: program, BuildID: id, PID: os.Getpid()},
		{Path: program + "-link"},
	} {
		group.Go(func() {
			binary := resolver.Open(location)
			if binary != first || binary.Frame(address) != first.Frame(address) || binary.Frame(address).Module != first.Module() {
				t.Errorf("%+v gives other pointers", location)
			}
		})
	}
	group.Wait()
}

func TestFilesMayBeDeletedOnceOpen(t *testing.T) {
	program := compileProgram(t)
	want := answersOf(t, program)
	copyFile(t, split(t, program, true), program+".debug")
	binary := newResolver(t).Open(Location{Path: program})
	must(t, os.RemoveAll(filepath.Dir(program)))
	want.check(t, binary)
}

func TestAnotherBuildAtThePathIsNotUsed(t *testing.T) {
	program := compileProgram(t)
	want, location := answersOf(t, program), Location{Path: program, BuildID: buildIDOf(t, program)}
	opened := newResolver(t).Open(location)
	copyFile(t, compileProgram(t, "-DVARIANT=7"), program) // in place, as cp does
	want.checkNone(t, opened)
	want.checkNone(t, newResolver(t).Open(location))
}

func TestReplacedProgramIsReadThroughItsProcess(t *testing.T) {
	for _, flag := range []string{"-Wl,--build-id", "-Wl,--build-id=none"} {
		program := compileProgram(t, flag)
		want, id := answersOf(t, program), buildIDOf(t, program)
		pid, _ := start(t, program)
		must(t, os.Rename(compileProgram(t, flag, "-DVARIANT=7"), program))
		want.check(t, newResolver(t).Open(Location{Path: program, BuildID: id, PID: pid}))
	}
}

func TestDeletedLibraryIsReadThroughItsMapping(t *testing.T) {
	testenv.Root(t)
	library := compileProgram(t, "-shared", "-fPIC")
	want := answersOf(t, library)
	pid, _ := start(t, "env", "LD_PRELOAD="+library, compileProgram(t))
	must(t, os.Remove(library))
	binary := newResolver(t).Open(mappingOf(t, pid, library))
	want.check(t, binary)
	if path := binary.Module().Path; path != library {
		t.Errorf("the module is called %q", path)
	}
}

func TestFilesOfAnotherMountNamespace(t *testing.T) {
	unshare := []string{testenv.Program(t, "unshare"), "--map-root-user", "--mount"}
	if exec.Command(unshare[0], append(unshare[1:], "true")...).Run() != nil {
		testenv.Unavailable(t, "needs user and mount namespaces")
	}
	library := compileProgram(t, "-shared", "-fPIC", "-Wl,--build-id=none")
	want := answersOf(t, library)
	debug := split(t, library, true)
	// Outside the namespace, the same path holds a different file.
	mountPoint := filepath.Dir(compileProgram(t, "-DVARIANT=7"))
	const script = `mount -t tmpfs none "$0" && cp "$1" "$0/real" && cp "$2" "$0" && ln -s "$0/real" "$0/program" &&
		LD_PRELOAD="$0/program" exec "$3"`
	pid, stop := start(t, append(unshare, "sh", "-c", script, mountPoint, library, debug, compileProgram(t))...)
	binary := newResolver(t).Open(Location{Path: filepath.Join(mountPoint, "program"), PID: pid})
	stop()
	want.check(t, binary)
}

func TestCloseReleasesEveryFile(t *testing.T) {
	program := compileProgram(t)
	want := answersOf(t, program)
	stripped := filepath.Join(t.TempDir(), "program")
	copyFile(t, program, stripped)
	copyFile(t, split(t, stripped, true), stripped+".debug")

	resolver := newResolver(t)
	binary := resolver.Open(Location{Path: stripped})
	resolver.Open(Location{Path: stripped})
	must(t, resolver.Close())
	want.checkNone(t, binary)
	want.checkNone(t, resolver.Open(Location{Path: stripped}))
	links, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, stripped) {
			t.Errorf("%s is still open", target)
		}
	}
}
