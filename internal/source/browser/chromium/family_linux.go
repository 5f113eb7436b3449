package chromium

import (
	"os"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// The values of --type that show a process to be a browser's child. Zygotes have no
// dump of their own.
var (
	reportingTypes = []string{"renderer", "gpu-process", "utility"}
	childTypes     = append([]string{"zygote"}, reportingTypes...)
)

// switchValue finds a switch also among arguments that a process has joined into one.
func switchValue(proc model.ProcessInfo, name string) (value string, found bool) {
	for _, arg := range proc.Args {
		if !strings.Contains(arg, name) {
			continue
		}
		for word := range strings.FieldsSeq(arg) {
			if rest, ok := strings.CutPrefix(word, name); ok && (rest == "" || rest[0] == '=') {
				return strings.TrimPrefix(rest, "="), true
			}
		}
	}
	return "", false
}

func hasType(proc model.ProcessInfo, types []string) bool {
	kind, _ := switchValue(proc, "--type")
	return slices.Contains(types, kind)
}

func isTracingService(proc model.ProcessInfo) bool {
	service, _ := switchValue(proc, "--utility-sub-type")
	return service == "tracing.mojom.TracingService"
}

// parentOf returns the browser process above a child, if it is among procs.
func parentOf(child model.ProcessInfo, procs map[int]model.ProcessInfo) (parent model.ProcessInfo, found bool) {
	const mostGenerations = 8 // the sandbox's helper, and two zygotes
	for range mostGenerations {
		parent, found = procs[child.PPID]
		if !found || !hasType(parent, childTypes) {
			break
		}
		child = parent
	}
	// The orphans of a browser that has ended go to some other program.
	return parent, found && !hasType(parent, childTypes) && (sameProgram(parent.PID, child.PID) || parent.Name == child.Name || isSandboxHelper(child))
}

func isSandboxHelper(proc model.ProcessInfo) bool { return strings.HasSuffix(proc.Name, "sandbox") }

func sameProgram(a, b int) bool {
	first, firstErr := os.Stat(procfs.Path(a, "exe"))
	second, secondErr := os.Stat(procfs.Path(b, "exe"))
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// knownAs returns the pid by which a browser, depth namespaces below us, knows a process.
func knownAs(pid, depth int) int {
	if depth > 0 {
		if pids := procfs.ReadAttributes(pid).NamespacePIDs(); depth < len(pids) {
			return pids[depth]
		}
	}
	return pid
}
