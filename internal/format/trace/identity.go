package trace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Identity is what a trace says about a pid. What it says last holds.
type Identity struct {
	Name, Type string
	PPID       int
	Args       []string
	Labels     []string
}

// SetName sets the name, or the arguments if it is a command line, as that of Chromium's children can be.
func (i *Identity) SetName(name string) {
	switch {
	case !strings.Contains(name, " --"):
		i.Name = cmp.Or(name, i.Name)
	case i.Args == nil:
		i.Args = []string{name}
	}
}

// Process returns the identity of a pid, for the caller to fill in.
func (x *Index[P]) Process(pid int) *Identity {
	if x.identities[pid] == nil {
		x.identities[pid] = &Identity{}
	}
	return x.identities[pid]
}

// typesByName maps the start of the name that Chromium gives a process to its type.
var typesByName = []struct{ prefix, kind string }{
	{"Browser", "browser"},
	{"Renderer", "renderer"},
	{"Extension Renderer", "renderer"},
	{"WebUI Top Renderer", "renderer"},
	{"GPU Process", "gpu"},
	{"Service: network.", "network"},
	{"Service: storage.", "storage"},
	{"Service: tracing.", "tracing"},
	{"Service: ", "utility"},
	{"Utility", "utility"},
}

func (i *Identity) proc(id model.ProcessID, pid int, start time.Duration) *model.ProcessInfo {
	proc := &model.ProcessInfo{
		ID: id, Image: model.Image{PID: pid}, PPID: i.PPID, Name: i.Name, Type: i.Type, Args: i.Args, Start: start,
	}
	// Chromium joins its arguments into one.
	if len(i.Args) == 1 && strings.Contains(i.Args[0], " --") {
		proc.Args = strings.Split(i.Args[0], " ")
	}
	if proc.Name == "" && (i.Type == "renderer" || slices.Contains(proc.Args, "--type=renderer")) {
		proc.Name = "Renderer"
	} else if proc.Name == "" && len(i.Args) > 0 {
		program, _, _ := strings.Cut(i.Args[0], " ")
		proc.Name = program[strings.LastIndexByte(program, '/')+1:]
	}
	for _, known := range typesByName {
		if proc.Type == "" && strings.HasPrefix(proc.Name, known.prefix) {
			proc.Type = known.kind
		}
	}
	proc.Root = proc.Type == "browser"

	// A page's title says more than the sites of its frames.
	isFrame := func(label string) bool { return strings.HasPrefix(label, "Subframe: ") }
	proc.Labels = slices.DeleteFunc(slices.Clone(i.Labels), func(label string) bool { return label == "" || isFrame(label) })
	for _, label := range i.Labels {
		if isFrame(label) && !slices.Contains(proc.Labels, label) {
			proc.Labels = append(proc.Labels, label)
		}
	}
	return proc
}
