package census

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// Read opens a recording. A cut or damaged one gives all that is intact, with a
// warning. The file must stay open for as long as dumps are loaded.
func Read(file io.ReaderAt, size int64) (*model.Recording, error) {
	if err := checkFileHeader(file); err != nil {
		return nil, err
	}
	frames, lostBytes, err := scanFrames(file, size)
	if err != nil {
		return nil, err
	}
	x := groupFrames(frames)
	hasIndex := len(frames) > 0 && frames[len(frames)-1].segment == indexSegment
	if hasIndex && int(frames[len(frames)-1].sequence) != len(frames)-1 {
		x.lostFrames++
	}
	var stored censuspb.FrameOutline
	if hasIndex && lostBytes == 0 && x.lostFrames == 0 && frames[len(frames)-1].decode(file, &stored) == nil {
		x.outline = stored.GetOutline()
	} else {
		x.rebuild(file, frames)
	}

	recording := decodeOutline(x.outline)
	l := &loader{file: file, index: x, recording: recording, declares: x.outline.GetInfo().GetDeclares()}
	if !l.declares {
		for i := range recording.Events {
			wellknown.InferMeaning(&recording.Events[i])
		}
	}
	recording.Load, recording.NewScanner = l.load, l.newScanner
	recording.Detour = func(n int) int { return int(x.outline.GetDumps()[n].GetPosition()) }
	switch {
	case x.hasLargeFrame:
		recording.Warnings = []string{
			fmt.Sprintf("the recording is damaged: %v; what is intact is shown", errLargeFrame),
		}
	case recording.End == nil && x.lostFrames == 0:
		recording.Warnings = []string{
			"the recording is unfinished: the file was cut, or its recorder was killed or still runs; what is intact is shown",
		}
	case lostBytes > 0 || x.lostFrames > 0 || !hasIndex:
		recording.Warnings = []string{
			fmt.Sprintf("the recording is cut or damaged (%d bytes are unreadable); what is intact is shown",
				lostBytes),
		}
	}
	return recording, nil
}

// decodeOutline returns a recording that cannot load yet. It puts the outline's dumps in time order.
func decodeOutline(outline *censuspb.Outline) *model.Recording {
	recording := &model.Recording{
		Info:   decodeInfo(outline.GetInfo()),
		Procs:  map[model.ProcessID]*model.ProcessInfo{},
		Polls:  appendPolls(nil, outline.GetPolls()),
		Spikes: decodeSpikes(outline.GetSpikes()),
		End:    decodeEnd(outline.GetEnd()),
	}
	for _, record := range outline.GetProcs() {
		recording.Procs[model.ProcessID(record.GetId())] = decodeProc(record)
	}
	for _, record := range outline.GetEvents() {
		recording.Events = append(recording.Events, decodeEvent(record))
	}
	slices.SortStableFunc(recording.Events, func(a, b model.Event) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortStableFunc(outline.GetDumps(), func(a, b *censuspb.Totals) int {
		return cmp.Compare(a.GetTime(), b.GetTime())
	})
	for _, record := range outline.GetDumps() {
		recording.Dumps = append(recording.Dumps, decodeTotals(record))
	}
	return recording
}

// loader replays a segment up to the dump that is asked for. It keeps its place,
// so reading dumps in order decodes each frame once.
type loader struct {
	file      io.ReaderAt
	index     *index
	recording *model.Recording
	isScan    bool
	// declares is false for a file from before declarations were stored. Its own are then inferred.
	declares bool

	mutex         sync.Mutex
	segment       *segmentReader
	segmentNumber uint32
	nextFrame     int
	unpacker      unpacker
	waiting       [][]byte // the dumps of the last frame that are not yet applied
	applied       uint32
}

func (l *loader) load(n int) (*model.Dump, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	dump, err := l.replay(l.index.outline.GetDumps()[n])
	if err != nil {
		l.segment = nil
		return nil, fmt.Errorf("dump %d is unreadable: %w; pick another with --at", n, err)
	}
	totals := l.recording.Dumps[n]
	dump.Time, dump.Trigger, dump.Detail = totals.Time, totals.Trigger, totals.Detail
	dump.Settled, dump.Partial = totals.Settled, totals.Partial
	switch {
	case l.declares:
	case l.isScan: // the scanner infers a dialect only when nodes have changed
		dump.Heaps = wellknown.Heaps
	default:
		wellknown.Infer(dump)
	}
	return dump, nil
}

func (l *loader) replay(place *censuspb.Totals) (*model.Dump, error) {
	if l.segment == nil || l.segmentNumber != place.GetSegment() || uint64(l.applied) > uint64(place.GetPosition())+1 {
		l.segment, l.segmentNumber = l.segment.restart(), place.GetSegment()
		l.nextFrame, l.waiting, l.applied, l.segment.isScan = 0, nil, 0, l.isScan
	}
	frames := l.index.segments[l.segmentNumber]
	for l.applied <= place.GetPosition() {
		if len(l.waiting) > 0 {
			if err := l.segment.apply(l.waiting[0]); err != nil {
				return nil, err
			}
			l.waiting, l.applied = l.waiting[1:], l.applied+1
			continue
		}
		if l.nextFrame == len(frames) {
			return nil, errors.New("its segment ends before it")
		}
		content, err := l.unpacker.unpack(l.file, frames[l.nextFrame])
		if err != nil {
			return nil, err
		}
		names, dumps, err := splitBody(content)
		if err != nil {
			return nil, err
		}
		l.segment.names.define(names)
		l.waiting, l.nextFrame = dumps, l.nextFrame+1
	}
	return l.segment.dump()
}
