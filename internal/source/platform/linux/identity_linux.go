package linux

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	maxArgumentBytes = 4 << 10
	commLength       = 15 // the kernel cuts a process's name here
)

// describe sets the name, arguments and role of a member's Proc.
func (g *Group) describe(m *member, stat *procfs.Stat) {
	if !stat.InExec() && stat.StartStack != 0 {
		m.proc.StartStack = stat.StartStack
	}
	if args := g.readArguments(m.dir); len(args) > 0 {
		m.proc.Args = args
	}
	m.describedActivity = m.activity
	m.proc.Name = fullName(stat.Name, m.proc.Args)
	m.observer = len(m.proc.Args) > 1 && m.proc.Args[1] == "ctl" && isOurProgram(m.dir)
	if m.proc.Type == "" {
		m.proc.Type = roleFromArguments(m.proc.Args)
	}
	// Names reach messages and the control calls without passing through the recording.
	m.proc = secret.Masker{}.Proc(m.proc)
}

// rename takes the name that a process has at its end, when its arguments can no longer be read.
func (g *Group) rename(m *member, name string) {
	if name != "" && name != m.stat.Name {
		m.stat.Name, m.proc.Name = name, name
		m.proc = secret.Masker{}.Proc(m.proc)
		g.changed = append(g.changed, m.proc)
	}
}

// ourProgram returns the file of this memcensus, and so of a `memcensus ctl`, which is never measured.
var ourProgram = sync.OnceValue(func() model.FileID {
	ours, _ := statFile("/proc/self/exe")
	return ours.id
})

func isOurProgram(dir string) bool {
	theirs, err := statFile(dir + "/exe")
	return err == nil && theirs.id == ourProgram()
}

// redescribe notices a forked process that has taken a role by rewriting its
// arguments, as the children of Chromium's zygote do.
func (g *Group) redescribe(m *member) {
	if !m.proc.Forked || m.describedActivity == m.activity {
		return
	}
	m.describedActivity = m.activity
	args := g.readArguments(m.dir)
	if role := roleFromArguments(args); role != "" && role != roleFromArguments(m.proc.Args) {
		m.proc.Args, m.proc.Type = secret.Args(args), role
		g.changed = append(g.changed, m.proc)
	}
}

func (g *Group) readArguments(dir string) []string {
	text, _ := g.files.read(dir + "/cmdline")
	line := strings.TrimRight(string(text[:min(len(text), maxArgumentBytes)]), "\x00 ")
	if line == "" {
		return nil
	}
	return strings.Split(line, "\x00")
}

// fullName restores a name that the kernel cut, if one of the first arguments
// is the program or its script.
func fullName(comm string, args []string) string {
	if len(comm) < commLength {
		return comm
	}
	for _, arg := range args[:min(len(args), 2)] {
		if name := path.Base(arg); strings.HasPrefix(name, comm) && !strings.Contains(name[len(comm):], " ") {
			return name
		}
	}
	return comm
}

// roleFromArguments knows two conventions: Chromium's "--type=renderer", and
// titles such as "nginx: worker process".
func roleFromArguments(args []string) string {
	words := strings.Fields(strings.Join(args, " "))
	if len(words) < 2 {
		return ""
	}
	if role, ok := strings.CutPrefix(words[1], "--type="); ok {
		return strings.TrimSuffix(role, "-process")
	}
	if strings.HasSuffix(words[0], ":") && slices.Contains([]string{"master", "worker"}, words[1]) {
		return words[1]
	}
	return ""
}
