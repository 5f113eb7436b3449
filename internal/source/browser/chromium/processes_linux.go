package chromium

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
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

// parentOf returns the browser process above a child, or nil if that is no part of the target.
func (s *Source) parentOf(child *process) *process {
	const mostGenerations = 8 // the sandbox's helper, and two zygotes
	for range mostGenerations {
		parent := s.running[child.proc.PPID]
		switch {
		case parent == nil:
			return nil
		case hasType(parent.proc, childTypes):
			child = parent
		case parent.proc.Name == child.proc.Name, isSandboxHelper(child.proc), runsSameFile(parent.target, child.target):
			return parent
		default: // the orphans of a browser that has ended go to some other program
			return nil
		}
	}
	return nil
}

func isSandboxHelper(proc model.ProcessInfo) bool { return strings.HasSuffix(proc.Name, "sandbox") }

func runsSameFile(a, b target.Process) bool {
	first, firstErr := a.ExecutableKey()
	second, secondErr := b.ExecutableKey()
	return firstErr == nil && secondErr == nil && first.FileID == second.FileID
}

// group is a running browser, with those of its processes that one dump measures.
type group struct {
	*browser
	members []source.Member
}

// groups sorts the members of a dump by their browser. It also returns the children whose browser
// is no part of the target.
func (s *Source) groups(members []source.Member) (groups map[*browser]*group, orphans []source.Member) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, member := range members {
		p := member.Instance.(*process)
		p.proc = member.Proc
		if member.Proc.ID != 0 && !member.Sample.Gone {
			s.running[member.Proc.PID] = p
		}
	}
	groups = map[*browser]*group{}
	join := func(parent *process, member source.Member) {
		if parent.browser == nil {
			parent.browser = &browser{
				proc: parent.proc, backoff: source.BrowserBackoff(s.host, longestPause),
				depth: max(0, len(procfs.ReadAttributes(parent.proc.PID).NamespacePIDs())-1),
			}
		}
		if groups[parent.browser] == nil {
			groups[parent.browser] = &group{browser: parent.browser}
		}
		groups[parent.browser].members = append(groups[parent.browser].members, member)
	}
	for _, member := range members {
		if !hasType(member.Proc, reportingTypes) {
			continue
		}
		if parent := s.parentOf(member.Instance.(*process)); parent != nil {
			join(parent, member)
		} else {
			orphans = append(orphans, member)
		}
	}
	for _, member := range members {
		if p := member.Instance.(*process); p.browser != nil {
			join(p, member)
		}
	}
	return groups, orphans
}
