package perfetto

import (
	"cmp"
	"strconv"

	"github.com/memcensus/memcensus/internal/format/trace"
)

// track is a row of events. It belongs to a process itself, or through its parent.
type track struct {
	pid    int
	parent uint64
}

type thread struct{ pid, tid int }

// processTypes names the values of Chromium's ProcessType.
var processTypes = []string{
	1: "browser", 2: "renderer", 3: "utility", 4: "zygote", 6: "gpu",
	9: "network", 10: "tracing", 11: "storage", 40: "renderer", 42: "renderer",
}

func (r *reader) noteTrack(m message) {
	var t track
	var uuid, processType uint64
	for m.next() {
		switch m.field {
		case trackUUID:
			uuid = m.value
		case trackParent:
			t.parent = m.value
		case trackProcess:
			t.pid = r.noteProcess(m.inner())
		case trackThread:
			t.pid = r.noteThread(m.inner())
		case trackChromeProcess:
			processType = m.inner().number(chromeProcessType)
		}
	}
	r.tracks[uuid] = t
	if processType < uint64(len(processTypes)) && processTypes[processType] != "" {
		r.index.Process(t.pid).Type = processTypes[processType]
	}
}

func (r *reader) noteProcess(m message) (pid int) {
	var said trace.Identity
	for m.next() {
		switch m.field {
		case processPID:
			pid = m.pid()
		case processName:
			said.Name = m.text()
		case processCommand:
			said.Args = append(said.Args, m.text())
		case processLabels:
			said.Labels = append(said.Labels, m.text())
		}
	}
	identity := r.index.Process(pid)
	identity.SetName(said.Name)
	if said.Args != nil {
		identity.Args = said.Args
	}
	if said.Labels != nil {
		identity.Labels = said.Labels
	}
	return pid
}

func (r *reader) noteThread(m message) (pid int) {
	pid = int(int32(m.number(threadPID)))
	if name := m.textOf(threadName); name != "" {
		r.threads[thread{pid, int(m.number(threadTID))}] = name
	}
	return pid
}

func (r *reader) noteTree(tree message) {
	for tree.next() {
		if tree.field != treeProcesses {
			continue
		}
		process := tree.inner()
		identity := r.index.Process(int(int32(process.number(treePID))))
		identity.PPID, identity.Args = int(int32(process.number(treePPID))), nil
		for process.next() {
			if process.field == treeCommand {
				identity.Args = append(identity.Args, process.text())
			}
		}
	}
}

// maxTrackDepth ends the search for a track's process where parents form a cycle.
const maxTrackDepth = 16

// pidOf returns the process of a track, or 0.
func (r *reader) pidOf(uuid uint64) int {
	t := r.tracks[uuid]
	for depth := 0; t.pid == 0 && t.parent != 0 && depth < maxTrackDepth; depth++ {
		t = r.tracks[t.parent]
	}
	return t.pid
}

func (r *reader) noteEvent(m message, seq *sequence, now int64) {
	var categories, name string
	var phase uint64
	uuid, hasTrack := seq.defaultTrack, false
	addCategory := func(category string) {
		if categories != "" {
			category = categories + "," + category
		}
		categories = category[:min(len(category), maxCategoryBytes)]
	}
	var ids [4]uint64
	for m.next() {
		switch m.field {
		case eventType:
			phase = m.value
		case eventLegacy:
			phase = cmp.Or(phase, legacyTypes[m.inner().number(legacyPhase)])
		case eventTrack:
			uuid, hasTrack = m.value, true
		case eventName:
			name = m.text()
		case eventNameID:
			name = seq.eventNames[m.value]
		case eventCategories:
			addCategory(m.text())
		case eventCategoryIDs:
			for _, id := range m.appendNumbers(ids[:0]) {
				addCategory(seq.categories[id])
			}
		}
	}
	kind := trace.KindOf(categories, name)
	if kind == "" && !r.index.InSpan() {
		return
	}
	pid := cmp.Or(r.pidOf(uuid), seq.pid)
	if pid == 0 && hasTrack {
		pid = r.pidOf(seq.defaultTrack)
	}
	switch {
	case phase == typeBegin:
		r.index.Begin(now, pid, strconv.FormatUint(uuid, 36), kind, name)
	case phase == typeEnd:
		r.index.End(now, pid, strconv.FormatUint(uuid, 36))
	case phase == typeInstant && kind != "":
		r.index.Event(now, pid, kind, name, 0)
	}
}

const maxCategoryBytes = 256

// legacyTypes maps the phases of the JSON format, which some events still have.
var legacyTypes = map[uint64]uint64{'R': typeInstant, 'I': typeInstant, 'i': typeInstant, 'n': typeInstant, 'B': typeBegin, 'E': typeEnd}
