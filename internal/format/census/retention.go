package census

import (
	"bytes"
	"io"
	"time"
)

// segmentsKept is how many segments cover the time that is kept. The file holds up
// to two more, and each byte is copied about this many times.
const segmentsKept = 4

// Replaceable is storage whose whole content can be exchanged in one step.
type Replaceable interface {
	Storage
	// Replace reads content, which refers to the old bytes, before it drops them.
	// Later writes go to the end of the new ones.
	Replace(content io.Reader) error
}

type segmentStart struct {
	offset int64
	time   time.Duration
}

// retention drops the segments that ended more than keep ago.
type retention struct {
	storage Replaceable
	keep    time.Duration
	starts  []segmentStart
}

// NewRollingWriter returns a Writer that keeps at least the last stretch of the
// recording, and little more.
func NewRollingWriter(storage Replaceable, keep time.Duration) *Writer {
	w := NewWriter(storage)
	w.retention = &retention{storage, keep, []segmentStart{{offset: int64(headerSize)}}}
	return w
}

func (r *retention) isSegmentDue(now time.Duration) bool {
	return r != nil && now-r.starts[len(r.starts)-1].time >= r.keep/segmentsKept
}

// markOldSegments is called between two segments, with the start of the next. It
// returns how many bytes the file can lose, and notes that in what is written next.
func (w *Writer) markOldSegments(now time.Duration) (cut int64) {
	r := w.retention
	if r == nil {
		return 0
	}
	r.starts = append(r.starts, segmentStart{w.size, now})
	for r.starts[1].time <= now-r.keep {
		r.starts = r.starts[1:]
	}
	w.info.KeptFrom = int64(r.starts[0].time)
	return r.starts[0].offset - int64(headerSize)
}

// dropBytes takes the first segments off the file. The one that says so is written by then.
// If the disk has no room for the copy, they go with the next segment's.
func (w *Writer) dropBytes(cut int64) {
	if cut == 0 || w.Flush() != nil || len(w.backlog.data) > 0 {
		return
	}
	from := int64(headerSize) + cut
	err := w.retention.storage.Replace(io.MultiReader(bytes.NewReader(fileHeader()),
		io.NewSectionReader(w.storage, from, w.size-from)))
	if isFull(err) {
		return
	}
	w.err, w.size = err, w.size-cut
	for i := range w.retention.starts {
		w.retention.starts[i].offset -= cut
	}
}
