package budget

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// point is one measurement of what a budget covers.
type point struct {
	dump  int // or noDump
	time  time.Duration
	bytes int64
}

// noDump is the dump of a point that no whole dump shows, such as a poll or a spike.
const noDump = -1

// doubt describes a gap in the measurements, and the highest value that the gap could hide.
type doubt struct {
	ceiling int64
	text    string
}

const (
	// unbounded is the ceiling of a doubt that no limit is safe from.
	unbounded = math.MaxInt64
	// unreadable stands for the size of a process that could not be read. It can be added to without overflow.
	unreadable = unbounded / 2
)

// series is the size over time of what one budget covers, and what is doubtful about it.
type series struct {
	// lines has the sum under 0, or else a line for each process.
	lines map[model.ProcessID][]point
	// polled is the footprint's peak, which may lie between two dumps.
	polled point
	// spike, unless nil, is the evidence for polled.
	spike *model.Spike
	doubt doubt
	// margins says, by dump, how far its values may be off either way.
	margins map[int]int64
	// absence says why there is nothing to judge.
	absence string
}

func (s *series) add(proc model.ProcessID, p point) {
	if s.lines == nil {
		s.lines = map[model.ProcessID][]point{}
	}
	s.lines[proc] = append(s.lines[proc], p)
}

// suspect notes that the value may have been as high as ceiling. Only the highest doubt is kept.
func (s *series) suspect(ceiling int64, text string) {
	if text != "" && ceiling > s.doubt.ceiling {
		s.doubt = doubt{ceiling, text}
	}
}

func (s *series) noteMargin(dump int, margin int64) {
	if margin == 0 {
		return
	}
	if s.margins == nil {
		s.margins = map[int]int64{}
	}
	s.margins[dump] = margin
}

// peakMargin returns how far the peak may be off: by the margin of the highest dump, or of one that reaches further.
func (s *series) peakMargin() (margin int64) {
	if s.margins == nil {
		return 0
	}
	top := s.highestInDumps()
	for _, line := range s.lines {
		for _, p := range line {
			margin = max(margin, p.bytes+s.margins[p.dump]-top)
		}
	}
	return margin
}

// withinMargin says why a measured value that lies so near its limit decides nothing, or returns "".
func withinMargin(result Result, margin int64) string {
	excess := result.Measured.OrZero() - result.Limit.OrZero()
	if excess <= -margin || excess > margin {
		return ""
	}
	return fmt.Sprintf("the size may be off by %s, since gVisor does not say which pages are shared",
		units.Bytes(margin))
}

// gap says what is missing that could take the value above a limit.
func (s *series) gap(limit int64) string {
	if s.doubt.ceiling > limit {
		return s.doubt.text
	}
	return ""
}

func highest(points []point) point {
	return slices.MaxFunc(points, func(a, b point) int { return cmp.Compare(a.bytes, b.bytes) })
}

func (s *series) peak() point {
	var candidates []point
	if s.polled.dump < 0 {
		candidates = append(candidates, s.polled)
	}
	for _, proc := range slices.Sorted(maps.Keys(s.lines)) {
		candidates = append(candidates, highest(s.lines[proc]))
	}
	return highest(candidates)
}

func (s *series) highestInDumps() (bytes int64) {
	for _, line := range s.lines {
		bytes = max(bytes, highest(line).bytes)
	}
	return bytes
}

// window is the stretch over which growth is measured. An end that is a span of
// time stands for the highest value in it.
type window struct {
	from, to         time.Duration
	fromSpan, toSpan time.Duration
}

// startUpPart divides the time of a launched command, and gives how long it may take to start, and to wind down.
const startUpPart = 10

// findWindow sets the window from --from and --to, or else from the first and the last dump.
func (j *judge) findWindow() error {
	dumps := j.recording.Dumps
	if len(dumps) == 0 {
		return nil
	}
	w := window{from: dumps[0].Time, to: dumps[len(dumps)-1].Time}
	if len(j.recording.Info.Command) > 0 {
		w.fromSpan, w.toSpan = (w.to-w.from)/startUpPart, (w.to-w.from)/startUpPart
	}
	set := func(at explain.At, moment, span *time.Duration) error {
		if at == "" {
			return nil
		}
		query := explain.Query{Recording: j.recording, At: at}
		n, found := query.Dump()
		if found {
			*moment, *span = dumps[n].Time, 0
		}
		return query.Check()
	}
	err := errors.Join(set(j.From, &w.from, &w.fromSpan), set(j.To, &w.to, &w.toSpan))
	j.window = w
	if err == nil && w.from > w.to {
		return fmt.Errorf("--from, at %s, comes after --to, at %s; swap them", units.Time(w.from), units.Time(w.to))
	}
	return err
}

// largestGrowth returns the two ends of the line that grew most.
func (s *series) largestGrowth(w window) (start, end point, found bool) {
	for _, proc := range slices.Sorted(maps.Keys(s.lines)) {
		line := slices.DeleteFunc(slices.Clone(s.lines[proc]),
			func(p point) bool { return p.time < w.from || p.time > w.to })
		if len(line) < 2 {
			continue
		}
		head, tail := 1, len(line)-1
		for head < tail && line[head].time <= line[0].time+w.fromSpan {
			head++
		}
		for tail > head && line[tail-1].time >= line[len(line)-1].time-w.toSpan {
			tail--
		}
		first, last := highest(line[:head]), highest(line[tail:])
		if !found || last.bytes-first.bytes > end.bytes-start.bytes {
			start, end, found = first, last, true
		}
	}
	return start, end, found
}

// damage returns the first warning about a cut or damaged recording, or "".
func damage(recording *model.Recording) string {
	if len(recording.Warnings) > 0 {
		return recording.Warnings[0]
	}
	return ""
}

// footprintSeries returns the series of the whole footprint. It needs only the file's index.
func footprintSeries(recording *model.Recording) *series {
	summary := explain.Summarize(recording)
	s := &series{polled: point{noDump, summary.PeakTime, summary.Peak.OrZero()}}
	if !summary.Peak.IsKnown() {
		s.absence = "the file holds no footprint"
		if len(recording.Info.Command) > 0 {
			s.absence = "the command ended before it could be measured; add --every-process"
		}
	}
	for n, totals := range recording.Dumps {
		if totals.Footprint > 0 && !totals.Partial {
			s.add(0, point{n, totals.Time, totals.Footprint})
		}
		s.noteMargin(n, totals.Margin)
	}
	if summary.Spike != nil {
		s.spike = new(explain.Culprit(recording, *summary.Spike))
	}
	if possible := explain.HighestPossible(recording); possible.Bytes > 0 {
		s.suspect(possible.Bytes, explain.DescribeSpike(recording, explain.Culprit(recording, possible)))
	}
	if summary.Unread {
		s.suspect(unbounded, "some memory could not be read, so the footprint is a lower bound "+
			"(`memcensus report` names it, and says why)")
	}
	if recording.End != nil {
		largest := recording.End.LargestRSS.OrZero()
		s.suspect(largest, fmt.Sprintf("one process reached an RSS of %s unseen; record with --every-process",
			units.Bytes(largest)))
	}
	return s
}
