// Package peers makes heap dumps of known shape, and runs the two analysers that
// memcensus is compared with: VisualVM's heap library and DevTools' engine.
package peers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/memcensus/memcensus/internal/testenv"
)

const visualVMJar = "/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar"

func workload(name string) string { return testenv.Repo("test", "workloads", name) }

// Bare returns a command with no environment, because a heap dump would hold it.
func Bare(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Env = []string{}
	return command
}

// Run runs a command, and puts its output in any error.
func Run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

// CompileKnownHeap puts the Java workload's classes in dir.
func CompileKnownHeap(dir string) error {
	return Run(exec.Command("javac", "-d", dir, workload("KnownHeap.java")))
}

// KnownHeap returns the Java workload, which builds about 10n objects. It dumps
// itself to a file, or with none given waits for the end of its input.
func KnownHeap(classes string, n int, file string, jvmFlags ...string) *exec.Cmd {
	command := Bare("java", jvmFlags...)
	command.Args = append(command.Args, "-Xmx2g", "-cp", classes, "KnownHeap", strconv.Itoa(n))
	if file != "" {
		command.Args = append(command.Args, file)
	}
	return command
}

// KnownSnapshot returns the Node workload, which builds about 6n objects and writes a snapshot.
func KnownSnapshot(n int, file string) *exec.Cmd {
	return Bare("node", workload("known-heap.js"), strconv.Itoa(n), file)
}

// VisualVM compiles the oracle into dir, and returns its command line without arguments.
func VisualVM(dir string) ([]string, error) {
	if _, err := os.Stat(visualVMJar); err != nil {
		return nil, fmt.Errorf("needs Debian's package visualvm: %w", err)
	}
	err := Run(exec.Command("javac", "-cp", visualVMJar, "-d", dir, workload("HeapOracle.java")))
	return []string{"java", "-cp", dir + string(filepath.ListSeparator) + visualVMJar, "HeapOracle"}, err
}

// DevTools returns the oracle's command line without arguments.
func DevTools() ([]string, error) {
	bundle := testenv.Repo("test", "heapdump", "devtools", "oracle.mjs")
	if _, err := os.Stat(bundle); err != nil {
		return nil, fmt.Errorf("needs `npm ci && npm run build` in test/heapdump/devtools: %w", err)
	}
	return []string{"node", bundle}, nil
}
