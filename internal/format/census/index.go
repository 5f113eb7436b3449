package census

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/model"
)

// index is the outline of a whole file.
type index struct {
	outline *censuspb.Outline
	// segments holds the frames of each segment up to its first gap, beyond which
	// its changes make no sense.
	segments map[uint32][]frame
	// lostFrames counts frames that are missing between others, or unreadable.
	lostFrames int
	// hasLargeFrame is true if one of them unpacks to more than the limit.
	hasLargeFrame bool
}

// groupFrames sorts the data frames into their segments.
func groupFrames(frames []frame) *index {
	x := &index{segments: map[uint32][]frame{}}
	for _, f := range frames {
		switch {
		case f.segment == indexSegment:
		case int(f.sequence) == len(x.segments[f.segment]):
			x.segments[f.segment] = append(x.segments[f.segment], f)
		default:
			x.lostFrames++
		}
	}
	return x
}

// rebuild gathers the outlines of all frames. A frame past a gap still gives its
// processes, events and polls.
func (x *index) rebuild(file io.ReaderAt, frames []frame) {
	whole := &censuspb.Outline{}
	procs := map[uint32]*censuspb.Proc{}
	var polls []model.Poll
	for _, f := range frames {
		if f.segment == indexSegment {
			continue
		}
		usable := x.segments[f.segment]
		replayable := int(f.sequence) < len(usable) && usable[f.sequence] == f
		var content censuspb.FrameOutline
		if err := f.decode(file, &content); err != nil {
			x.lostFrames++
			x.hasLargeFrame = x.hasLargeFrame || errors.Is(err, errLargeFrame)
			if replayable {
				x.segments[f.segment] = usable[:f.sequence]
			}
			continue
		}
		part := content.GetOutline()
		whole.Info, whole.End = cmp.Or(part.GetInfo(), whole.Info), cmp.Or(part.GetEnd(), whole.End)
		for _, proc := range part.GetProcs() {
			procs[proc.GetId()] = proc
		}
		whole.Events = append(whole.Events, part.GetEvents()...)
		whole.Spikes = append(whole.Spikes, part.GetSpikes()...)
		polls = appendPolls(polls, part.GetPolls())
		if replayable {
			whole.Dumps = append(whole.Dumps, part.GetDumps()...)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(procs)) {
		whole.Procs = append(whole.Procs, procs[id])
	}
	whole.Polls = encodePolls(polls)
	x.outline = whole
}
