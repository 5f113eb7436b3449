package census

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/model"
)

// A segment ends when it has this many dumps, or earlier when replaying it would
// take long and starting afresh is cheap beside that.
const (
	segmentDumps = 256
	segmentCells = 256 << 10
	// mostHeldCells stays well within what a reader accepts.
	mostHeldCells = MaxSegmentCells / 8
	// nameWeight is what defining a name again costs, in cells of a table.
	nameWeight = 4
	// dumpsPerSweep is how often the tables of ended processes are let go.
	dumpsPerSweep = 4
	// flushCells keeps frames small when dumps come faster than flushes.
	flushCells = 1 << 20
)

// Storage is where a recording goes. It is read once, to build the closing index,
// so that the writer's memory does not grow with the recording.
type Storage interface {
	io.Writer
	io.ReaderAt
}

// Checked is storage that can lose its file. Every Flush lets it look, also with nothing to write.
type Checked interface {
	Check() error
}

// Writer is the model.Sink that makes a .census file. After an error it writes
// nothing more, and what it wrote before stays readable.
type Writer struct {
	storage Storage
	// size includes what the backlog holds.
	size    int64
	backlog backlog
	err     error
	// retention is nil if everything is kept.
	retention *retention

	info *censuspb.Info
	// procs holds those that the next segment must repeat.
	procs    map[model.ProcessID]*censuspb.Proc
	lastTime time.Duration

	segmentNumber, sequence uint32
	segment                 *segmentWriter
	flushedCells            int
	// What the next frame will hold.
	outline    *censuspb.Outline
	newProcs   map[model.ProcessID]bool
	polls      []model.Poll
	hasPending bool
}

// NewWriter returns a Writer that appends to empty storage.
func NewWriter(storage Storage) *Writer {
	return &Writer{storage: storage, procs: map[model.ProcessID]*censuspb.Proc{}, newProcs: map[model.ProcessID]bool{}}
}

// Begin writes the header.
func (w *Writer) Begin(info model.Info) error {
	w.info = encodeInfo(info)
	w.write(fileHeader())
	w.startSegment()
	return w.Flush()
}

func (w *Writer) startSegment() {
	w.segment, w.sequence, w.flushedCells = newSegmentWriter(), 0, 0
	w.outline, w.hasPending = &censuspb.Outline{Info: w.info}, true
	for id := range w.procs {
		if w.hasEnded(id) {
			delete(w.procs, id)
		} else {
			w.newProcs[id] = true
		}
	}
}

// hasEnded reports whether a proc ended before the last dump.
func (w *Writer) hasEnded(id model.ProcessID) bool {
	exit := w.procs[id].GetExit()
	return exit != nil && time.Duration(exit.GetTime()) < w.lastTime
}

// Proc implements model.Sink.
func (w *Writer) Proc(proc model.ProcessInfo) {
	if w.err == nil {
		w.procs[proc.ID], w.newProcs[proc.ID], w.hasPending = encodeProc(&proc), true, true
	}
}

// Event implements model.Sink.
func (w *Writer) Event(event model.Event) {
	w.outline.Events, w.hasPending = append(w.outline.Events, encodeEvent(event)), true
}

// Poll implements model.Sink.
func (w *Writer) Poll(poll model.Poll) { w.polls, w.hasPending = append(w.polls, poll), true }

// Spike implements model.Sink.
func (w *Writer) Spike(spike model.Spike) {
	w.outline.Spikes, w.hasPending = append(w.outline.Spikes, encodeSpike(spike)), true
}

// Dump implements model.Sink.
func (w *Writer) Dump(dump *model.Dump, totals model.Totals) {
	if w.segment.dumpCount%dumpsPerSweep == 0 && !mentions(dump, w.hasEnded) {
		w.segment.forget(w.hasEnded)
	}
	if w.segment.isFull() || w.retention.isSegmentDue(dump.Time) || w.segment.hasForgotten(dump) {
		_ = w.Flush() // the error stays in w.err
		w.segmentNumber++
		cut := w.markOldSegments(dump.Time)
		w.startSegment()
		w.dropBytes(cut)
	}
	if w.err != nil {
		return
	}
	record := encodeTotals(totals)
	record.Segment, record.Position = w.segmentNumber, uint32(w.segment.dumpCount)
	w.outline.Dumps, w.hasPending, w.lastTime = append(w.outline.Dumps, record), true, dump.Time
	w.segment.add(dump)
	if w.segment.writtenCells-w.flushedCells > flushCells {
		_ = w.Flush()
	}
}

// isFull reports whether the next dump should start a new segment.
func (w *segmentWriter) isFull() bool {
	restartCells := w.heldCells + nameWeight*w.names.cells
	return w.dumpCount >= segmentDumps || w.writtenCells > max(segmentCells, restartCells) ||
		w.heldCells > mostHeldCells
}

// Flush writes a frame with all that is pending.
func (w *Writer) Flush() error {
	if checked, ok := w.storage.(Checked); ok {
		w.err = cmp.Or(w.err, checked.Check())
	}
	if !w.hasPending {
		w.write(nil)
		return w.err
	}
	for _, id := range slices.Sorted(maps.Keys(w.newProcs)) {
		w.outline.Procs = append(w.outline.Procs, w.procs[id])
	}
	w.outline.Polls = encodePolls(w.polls)
	if w.err == nil {
		var data []byte
		data, w.err = encodeFrame(w.segmentNumber, w.sequence, &censuspb.Frame{Outline: w.outline, Body: w.segment.names.body})
		w.write(data)
	}

	w.sequence++
	w.flushedCells = w.segment.writtenCells
	w.outline, w.segment.names.body, w.polls, w.hasPending = &censuspb.Outline{}, &censuspb.Body{}, nil, false
	clear(w.newProcs)
	return w.err
}

// End writes the last records and the index. A nil end leaves the recording
// marked as unfinished.
func (w *Writer) End(end *model.End) error {
	w.backlog.mayWait = false // there is no later try
	if end != nil {
		w.outline.End, w.hasPending = encodeEnd(end), true
	}
	if err := w.Flush(); err != nil {
		return err
	}
	frames, _, err := scanFrames(w.storage, w.size)
	if err != nil {
		return err
	}
	whole := groupFrames(frames)
	whole.rebuild(w.storage, frames)
	// A reader rebuilds an index that is too large to store.
	data, err := encodeFrame(indexSegment, uint32(len(frames)), &censuspb.Frame{Outline: whole.outline})
	if err == nil {
		w.write(data)
	}
	return w.err
}
