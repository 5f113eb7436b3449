package perfetto

import (
	"bufio"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	// origin is the time since boot that stands for the start of the recording.
	origin = time.Second
	// firstFreePID is beyond Linux's. Processes that have no pid get one from here.
	firstFreePID = 1 << 22
	// maxLanes bounds the tracks that overlapping events of one kind are spread over.
	maxLanes = 256
)

// Writer is a model.Sink that writes a Perfetto trace: one sequence, on one clock.
type Writer struct {
	encoder
	out   *bufio.Writer
	start time.Time

	pids   map[model.ProcessID]int
	tracks map[trackKey]uint64
	// laneEnds has the time until which each event track is taken.
	laneEnds map[uint64]time.Duration
	// nextDump keeps dumps apart, since equal times would make them one.
	nextDump time.Duration
	dumps    uint64
	profiles profileWriter
}

// trackKey names a track. Without a name it is the process's own; pid 0 is the whole group.
type trackKey struct {
	pid  int
	name string
	lane int
}

// NewWriter returns a writer to out.
func NewWriter(out io.Writer) *Writer {
	return &Writer{
		out: bufio.NewWriter(out), pids: map[model.ProcessID]int{}, tracks: map[trackKey]uint64{},
		laneEnds: map[uint64]time.Duration{}, profiles: newProfileWriter(),
	}
}

// packet writes a packet with the fields that fill adds. An error stays in out until it is flushed.
func (w *Writer) packet(at time.Duration, fill func()) {
	w.data = w.data[:0]
	w.message(tracePacket, func() {
		w.number(packetTimestamp, uint64(origin+at))
		w.number(packetSequence, 1)
		fill()
	})
	_, _ = w.out.Write(w.data)
}

// payload writes a packet that holds one message.
func (w *Writer) payload(at time.Duration, field protowire.Number, fill func()) {
	w.packet(at, func() { w.message(field, fill) })
}

// Begin implements model.Sink.
func (w *Writer) Begin(info model.Info) error {
	w.start = info.Start
	w.packet(0, func() {
		w.number(packetFlags, flagCleared)
		w.clocks(0)
	})
	return nil
}

func (w *Writer) clocks(at time.Duration) {
	clock := func(id uint64, nanos int64) {
		w.message(snapshotClocks, func() {
			w.number(clockID, id)
			w.number(clockTime, uint64(nanos))
		})
	}
	w.message(packetClockSnapshot, func() {
		clock(clockBoot, int64(origin+at))
		clock(clockMonotonicCoarse, int64(origin+at)) // that of heap profiles
		if !w.start.IsZero() {
			clock(clockRealtime, w.start.Add(at).UnixNano())
		}
	})
}

func (w *Writer) pid(id model.ProcessID) int {
	if pid := w.pids[id]; pid > 0 || id == 0 {
		return pid
	}
	return firstFreePID + int(id)
}

// Proc implements model.Sink. The programs that one pid runs share its tracks.
func (w *Writer) Proc(proc model.ProcessInfo) {
	w.pids[proc.ID] = proc.PID
	pid := w.pid(proc.ID)
	uuid, _ := w.trackID(trackKey{pid: pid})
	w.payload(proc.Start, packetTrackDescriptor, func() {
		w.number(trackUUID, uuid)
		w.message(trackProcess, func() {
			w.number(processPID, uint64(pid))
			w.text(processName, proc.Name)
			for _, arg := range proc.Args {
				w.anyText(processCommand, arg)
			}
			for _, label := range proc.Labels {
				w.text(processLabels, label)
			}
		})
		if at := slices.Index(processTypes, proc.Type); at > 0 {
			w.message(trackChromeProcess, func() { w.number(chromeProcessType, uint64(at)) })
		}
	})
	if proc.PPID > 0 {
		w.payload(proc.Start, packetProcessTree, func() {
			w.message(treeProcesses, func() {
				w.number(treePID, uint64(pid))
				w.number(treePPID, uint64(proc.PPID))
				for _, arg := range proc.Args {
					w.anyText(treeCommand, arg)
				}
			})
		})
	}
}

func (w *Writer) trackID(key trackKey) (uuid uint64, isNew bool) {
	isNew = w.tracks[key] == 0
	if isNew {
		w.tracks[key] = uint64(len(w.tracks) + 1)
	}
	return w.tracks[key], isNew
}

// track returns the id of a named track, and describes it the first time.
func (w *Writer) track(key trackKey, isCounter bool) uint64 {
	uuid, isNew := w.trackID(key)
	if !isNew {
		return uuid
	}
	w.payload(0, packetTrackDescriptor, func() {
		w.number(trackUUID, uuid)
		w.text(trackName, key.name)
		if parent := w.tracks[trackKey{pid: key.pid}]; parent != 0 {
			w.number(trackParent, parent)
		}
		if isCounter {
			w.message(trackCounter, func() { w.number(counterUnit, counterUnitBytes) })
		}
	})
	return uuid
}

func (w *Writer) trackEvent(at time.Duration, uuid, phase uint64, fill func()) {
	w.payload(at, packetTrackEvent, func() {
		w.number(eventType, phase)
		w.number(eventTrack, uuid)
		fill()
	})
}

// writeFootprint adds a point to the counter track of a process, or with pid 0 of the group.
func (w *Writer) writeFootprint(at time.Duration, pid int, bytes model.Amount) {
	if value, known := bytes.Get(); known {
		uuid := w.track(trackKey{pid: pid, name: "footprint"}, true)
		w.trackEvent(at, uuid, typeCounter, func() { w.number(eventCounter, uint64(value)) })
	}
}

// Event implements model.Sink. The slices of a track must nest, so events that
// overlap go to different ones.
func (w *Writer) Event(event model.Event) {
	key := trackKey{pid: w.pid(event.Proc), name: event.Kind + " events"}
	for key.lane < maxLanes && w.laneEnds[w.tracks[key]] > event.Time {
		key.lane++
	}
	uuid := w.track(key, false)
	describe := func() {
		w.text(eventCategories, trace.OwnCategory+event.Kind)
		w.text(eventName, event.Name)
	}
	if event.Duration <= 0 {
		w.trackEvent(event.Time, uuid, typeInstant, describe)
		return
	}
	w.laneEnds[uuid] = event.Time + event.Duration
	w.trackEvent(event.Time, uuid, typeBegin, describe)
	w.trackEvent(event.Time+event.Duration, uuid, typeEnd, func() {})
}

// Poll implements model.Sink.
func (w *Writer) Poll(poll model.Poll) {
	w.writeFootprint(poll.Time, 0, model.Known(poll.Footprint))
}

// Spike implements model.Sink.
func (w *Writer) Spike(spike model.Spike) {
	if spike.Proc == 0 && !spike.Possible {
		w.Poll(model.Poll{Time: spike.Time, Footprint: spike.Bytes})
	}
}

// Dump implements model.Sink.
func (w *Writer) Dump(dump *model.Dump, totals model.Totals) {
	at := max(dump.Time, w.nextDump)
	w.nextDump, w.dumps = at+1, w.dumps+1
	if !totals.Partial && (totals.Footprint > 0 || totals.Processes == 0) {
		w.writeFootprint(at, 0, model.Known(totals.Footprint))
	}

	// A process that calls exec can be in a dump twice. The later program stands for its pid.
	latest := map[int]model.ProcessID{}
	for i := range dump.Processes {
		id := dump.Processes[i].Proc
		latest[w.pid(id)] = max(latest[w.pid(id)], id)
	}
	var processes []model.ProcessSample
	for i, share := range footprint.Measure(dump).Shares {
		process := &dump.Processes[i]
		if pid := w.pid(process.Proc); latest[pid] == process.Proc && (share.Known || len(process.Nodes) > 0) {
			processes = append(processes, *process)
			w.writeFootprint(at, pid, share.Bytes())
			w.writeStats(at, pid, &process.Counters)
			if !dump.ModulesOnly {
				w.writeMaps(at, pid, process.Maps)
			}
		}
	}
	if len(processes) > 0 || !totals.LiveHeap.IsKnown() {
		w.writeSnapshot(at, dump.Detail, processes)
	}
	w.writeProfiles(at, dump)
}

// Flush implements model.Sink.
func (w *Writer) Flush() error { return w.out.Flush() }

// End implements model.Sink.
func (w *Writer) End(end *model.End) error {
	if end != nil {
		w.packet(end.Time, func() { w.clocks(end.Time) })
	}
	return w.Flush()
}
