package model

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// ProcessID numbers the programs of one recording from 1. A process gets a new
// one at each exec, and a reused pid never gets an old one. 0 means none.
type ProcessID uint32

// Image tells apart the programs that one pid runs in turn.
type Image struct {
	PID int
	// StartStack is field 28 of /proc/PID/stat, which exec changes and fork
	// keeps. It is 0 where it could not be read.
	StartStack uint64
	// Forked is true from fork until the first exec.
	Forked bool
}

// IsSameProgram reports whether two looks at a pid saw one program, with no exec in between. A
// StartStack that could not be read matches any.
func (i Image) IsSameProgram(other Image) bool {
	return i.PID == other.PID && i.Forked == other.Forked &&
		(i.StartStack == other.StartStack || i.StartStack == 0 || other.StartStack == 0)
}

// ProcessInfo is the identity of one program in one process.
type ProcessInfo struct {
	ID ProcessID
	Image
	PPID   int
	Parent ProcessID // 0 if the parent is not part of the recording
	// StartTicks is the start time in clock ticks since boot. With the pid it
	// identifies the process, whatever happens to the wall clock.
	StartTicks uint64
	Name       string
	Args       []string
	Type       string // its role: "renderer", "worker", …; empty if it has none
	// Labels say what it works for, such as the titles of a renderer's pages. The
	// most telling one is first.
	Labels []string
	// Root marks the command of `run`, or a process that the target named.
	Root bool
	// Start is when it was first seen.
	Start time.Duration
	// Inherited is the anonymous memory that it got from its parent. It is
	// known only if the fork happened during the recording.
	Inherited Amount
	Exit      *Exit // nil while it runs
}

// Exit says how a process ended.
type Exit struct {
	Time   time.Duration
	Exec   bool   // the process lives on under another ProcessID
	Code   Amount // unknown after a signal, or if the status could not be read
	Signal int
	// Footprint is its last polled share.
	Footprint Amount
	PeakRSS   Amount
}

// Label names the process for a person: "nginx worker (pid 41)".
func (p *ProcessInfo) Label() string {
	label := p.Role()
	if p.PID != 0 { // some files do not give it
		label += " (pid " + strconv.Itoa(p.PID) + ")"
	} else if strings.Contains(p.Name, " (pid ") {
		label = p.Name // a crash report has "(pid NNN)"
	}
	if len(p.Labels) > 0 {
		label += " " + p.Labels[0]
	}
	return label
}

// Role returns the name and type of the process, which workers of one kind have in common.
func (p *ProcessInfo) Role() string {
	// A name from a memory report holds the pid, and the type.
	if role, _, ok := strings.Cut(p.Name, " (pid "); ok {
		return role
	}
	name := cmp.Or(p.Name, "process")
	if p.Type == "" || strings.Contains(strings.ToLower(p.Name), strings.ToLower(p.Type)) {
		return name
	}
	return name + " " + p.Type
}
