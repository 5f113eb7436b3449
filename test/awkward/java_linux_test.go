package awkward

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// jdk is the folder of a JDK, or empty for the one in PATH.
type jdk string

func (j jdk) file(t *testing.T, elements ...string) string {
	home := string(j)
	if home == "" {
		compiler, _ := filepath.EvalSymlinks(testenv.Program(t, "javac"))
		home = filepath.Dir(filepath.Dir(compiler))
	}
	return filepath.Join(append([]string{home}, elements...)...)
}

func (j jdk) compile(t *testing.T, dir string) {
	source := testenv.Repo("test", "awkward", "testdata", "Allocator.java")
	harness.Run(t, exec.Command(j.file(t, "bin", "javac"), "-d", dir, source))
}

// allocator runs testdata/Allocator.java.
func (j jdk) allocator(args ...string) builder {
	return func(t *testing.T, dir string) []string {
		j.compile(t, dir)
		return append([]string{j.file(t, "bin", "java")}, args...)
	}
}

func (j jdk) tool(name string, args ...string) builder {
	return func(t *testing.T, _ string) []string { return append([]string{j.file(t, "bin", name)}, args...) }
}

func (j jdk) embedded(isLinked bool) builder {
	return func(t *testing.T, dir string) []string {
		j.compile(t, dir)
		library := j.file(t, "lib", "server", "libjvm.so")
		flags := []string{"-isystem", j.file(t, "include"), "-isystem", j.file(t, "include", "linux")}
		if isLinked {
			flags = append(flags, "-DLINKED", library, "-Wl,-rpath="+filepath.Dir(library))
		}
		return compiled("embedder.c", flags, library)(t, dir)
	}
}

// javaPrograms has rows for the JDK in PATH, and for each that MEMCENSUS_TEST_JDKS lists.
func javaPrograms() (all []program) {
	hasProfile := profiled("java", 1)
	for i, home := range append([]string{""}, filepath.SplitList(os.Getenv("MEMCENSUS_TEST_JDKS"))...) {
		j := jdk(home)
		for _, p := range []program{
			{name: "-version", command: j.tool("java", "-version"), prints: "Runtime Environment"},
			{name: "plain", command: j.allocator("Allocator"), prints: "options []\nnull", check: hasProfile},
			{
				name: "with tool options", env: []string{"JAVA_TOOL_OPTIONS=-Da=b"}, command: j.allocator("Allocator"),
				prints: "options [-Da=b]\n-Da=b", check: hasProfile,
			},
			{
				name: "that forbids attaching", check: hasProfile,
				command: j.allocator("-XX:+DisableAttachMechanism", "-XX:-EnableDynamicAgentLoading", "Allocator"),
			},
			{name: "that archives its classes", command: j.tool("java", "-Xlog:disable", "-XX:ArchiveClassesAtExit=a.jsa", "-version")},
			{name: "loaded by a program", command: j.embedded(false), prints: "options", check: hasProfile},
			{name: "linked to a program", command: j.embedded(true), prints: "options", check: hasProfile},
			{name: "where the agent is hidden", command: hidden(j.allocator("Allocator")), prints: "options []"},
			{name: "that counts its threads", command: j.allocator("Allocator", "1"), prints: "threads 1"},
			{
				name: "that may not listen", prints: "options []", says: "could kill it for the agent's",
				command: joined(words("env", "-i"), sandboxed("nobind", "prctl", "exec"), j.allocator("Allocator", "3")),
			},
			{name: "with an empty environment", command: joined(words("env", "-i"), j.allocator("Allocator", "3")), prints: "options []"},
		} {
			p.name = "java " + p.name + " " + strconv.Itoa(i)
			all = append(all, p)
		}
	}
	return all
}
