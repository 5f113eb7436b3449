package perfetto

import (
	"cmp"
	"strconv"

	"github.com/memcensus/memcensus/internal/format/protowalk"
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

func (r *reader) noteTrack(m protowalk.Message) {
	var t track
	var uuid, processType uint64
	for m.Next() {
		switch m.Field {
		case trackUUID:
			uuid = m.Value
		case trackParent:
			t.parent = m.Value
		case trackProcess:
			t.pid = r.noteProcess(m.Inner())
		case trackThread:
			t.pid = r.noteThread(m.Inner())
		case trackChromeProcess:
			processType = m.Inner().Number(chromeProcessType)
		}
	}
	r.tracks[uuid] = t
	if processType < uint64(len(processTypes)) && processTypes[processType] != "" {
		r.index.Process(t.pid).Type = processTypes[processType]
	}
}

func (r *reader) noteProcess(m protowalk.Message) (pid int) {
	var reported trace.Identity
	for m.Next() {
		switch m.Field {
		case processPID:
			pid = m.Int32()
		case processName:
			reported.Name = m.Text()
		case processCommand:
			reported.Args = append(reported.Args, m.Text())
		case processLabels:
			reported.Labels = append(reported.Labels, m.Text())
		}
	}
	identity := r.index.Process(pid)
	identity.SetName(reported.Name)
	if reported.Args != nil {
		identity.Args = reported.Args
	}
	if reported.Labels != nil {
		identity.Labels = reported.Labels
	}
	return pid
}

func (r *reader) noteThread(m protowalk.Message) (pid int) {
	pid = m.Int32Of(threadPID)
	if name := m.TextOf(threadName); name != "" {
		r.threads[thread{pid, int(m.Number(threadTID))}] = name
	}
	return pid
}

func (r *reader) noteTree(tree protowalk.Message) {
	for tree.NextOf(treeProcesses) {
		process := tree.Inner()
		identity := r.index.Process(process.Int32Of(treePID))
		identity.PPID, identity.Args = process.Int32Of(treePPID), nil
		for process.NextOf(treeCommand) {
			identity.Args = append(identity.Args, process.Text())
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

func (r *reader) noteEvent(m protowalk.Message, seq *sequence, now int64) {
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
	for m.Next() {
		switch m.Field {
		case eventType:
			phase = m.Value
		case eventLegacy:
			phase = cmp.Or(phase, legacyTypes[m.Inner().Number(legacyPhase)])
		case eventTrack:
			uuid, hasTrack = m.Value, true
		case eventName:
			name = m.Text()
		case eventNameID:
			name = seq.eventNames[m.Value]
		case eventCategories:
			addCategory(m.Text())
		case eventCategoryIDs:
			for _, id := range m.AppendNumbers(ids[:0]) {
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
var legacyTypes = map[uint64]uint64{
	'R': typeInstant, 'I': typeInstant, 'i': typeInstant, 'n': typeInstant, 'B': typeBegin, 'E': typeEnd,
}
