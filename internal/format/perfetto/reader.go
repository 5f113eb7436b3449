package perfetto

import (
	"fmt"
	"io"

	"github.com/memcensus/memcensus/internal/format/protowalk"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// maxDefinitions limits the sequences, tracks and threads of a trace, and the ids
// that one sequence has defined at a time.
const maxDefinitions = 4 << 20

// reader indexes a trace, and then decodes the parts that the index asks for.
type reader struct {
	index *trace.Index[part]

	clocks         clocks
	sequences      map[uint64]*sequence
	tracks         map[uint64]track
	threads        map[thread]string
	heaps          heaps
	damagedPackets int

	// unpacked is the content of the compressed packet that was decoded last.
	unpacked     []byte
	unpackedFrom extent
}

// sequence is the state that one writer's packets build up.
type sequence struct {
	defaultClock, defaultTrack uint64
	clocks                     map[uint64]*localClock
	categories, eventNames     map[uint64]string
	// pid is that of a thread's sequence in the traces from before tracks.
	pid   int
	names *stackNames
	// continued holds the profiles of which heapprofd has announced more.
	continued []*trace.Group[part]
}

func newReader(file io.ReaderAt) *reader {
	r := &reader{
		clocks: clocks{}, heaps: newHeaps(),
		sequences: map[uint64]*sequence{}, tracks: map[uint64]track{}, threads: map[thread]string{},
	}
	r.index = trace.NewIndex(file, r.decode)
	return r
}

// header is what a packet has besides its payload.
type header struct {
	time, clock, sequence, flags uint64
	hasTime                      bool
	interned, defaults           protowalk.Message
	// payload is at the field that holds it.
	payload protowalk.Message
}

func readHeader(m protowalk.Message) (h header) {
	for m.Next() {
		switch m.Field {
		case packetTimestamp:
			h.time, h.hasTime = m.Value, true
		case packetClock:
			h.clock = m.Value
		case packetSequence:
			h.sequence = m.Value
		case packetFlags:
			h.flags |= m.Value
		case packetWasCleared:
			h.flags |= m.Value & flagCleared
		case packetInterned:
			h.interned = m.Inner()
		case packetDefaults:
			h.defaults = m.Inner()
		default:
			if m.IsBytes {
				h.payload = m
			}
		}
	}
	return h
}

// note takes one packet into the index.
func (r *reader) note(packet []byte, at part) error {
	var damaged bool
	h := readHeader(protowalk.Parse(packet, &damaged))
	switch {
	case damaged:
	case h.payload.Field == packetDeflated || h.payload.Field == packetZstd:
		return r.scanPacked(packet, at)
	default:
		seq := r.sequenceOf(&h)
		r.notePayload(&h, seq, at)
		if max(len(r.sequences), len(r.tracks), len(r.threads), seq.definitions()) > maxDefinitions {
			return fmt.Errorf("the trace defines over the limit of %d million tracks, names or stacks; record a shorter one",
				maxDefinitions>>20)
		}
	}
	if damaged {
		r.damagedPackets++
	}
	return r.index.Check()
}

func (s *sequence) definitions() int { return len(s.categories) + len(s.eventNames) + s.names.count() }

// sequenceOf applies what a packet defines for its sequence.
func (r *reader) sequenceOf(h *header) *sequence {
	seq := r.sequences[h.sequence]
	if seq == nil {
		seq = &sequence{}
		r.sequences[h.sequence] = seq
	}
	if h.flags&flagCleared != 0 {
		r.heaps.resolve(seq.names)
		*seq = sequence{clocks: seq.clocks, pid: seq.pid, continued: seq.continued}
	}
	if h.defaults.Data != nil {
		seq.defaultClock = h.defaults.Number(packetClock)
		seq.defaultTrack = h.defaults.Child(packetTrackEvent).Number(eventTrack)
	}
	for m := h.interned; m.Next(); {
		switch m.Field {
		case internedCategories:
			defineText(&seq.categories, m.Inner())
		case internedEventNames:
			defineText(&seq.eventNames, m.Inner())
		default:
			seq.define(m.Field, m.Inner())
		}
	}
	return seq
}

func defineText(table *map[uint64]string, entry protowalk.Message) {
	define(table, entry.Number(internedID), entry.TextOf(internedText))
}

func define[V any](table *map[uint64]V, id uint64, value V) {
	if *table == nil {
		*table = map[uint64]V{}
	}
	(*table)[id] = value
}

func (r *reader) notePayload(h *header, seq *sequence, at part) {
	payload := h.payload.Inner()
	if h.payload.Field == packetClockSnapshot {
		r.noteClocks(payload, seq)
		return
	}
	now := r.timeOf(h, seq)
	switch h.payload.Field {
	case packetSnapshot, packetSmaps, packetProcessStats:
		// The system's own polls give only the counters that changed.
		isMinor := h.payload.Field == packetProcessStats && payload.Child(statsProcesses).Number(statPrivateFootprint) == 0
		dump := r.index.Dump(now, isMinor)
		dump.Parts = join(dump.Parts, at)
		for h.payload.Field == packetSnapshot && payload.NextOf(snapshotProcesses) {
			dump.Graphs++
		}
	case packetStackSample:
		r.noteStackSample(payload, seq, now, at)
	case packetProfile:
		r.noteProfile(payload, seq, now, at)
	case packetSymbols:
		r.heaps.noteSymbols(payload)
	case packetConfig:
		r.heaps.noteConfig(payload)
	case packetTrackEvent:
		r.noteEvent(payload, seq, now)
	case packetTrackDescriptor:
		r.noteTrack(payload)
	case packetOldProcess:
		r.noteProcess(payload)
	case packetOldThread:
		seq.pid = r.noteThread(payload)
	case packetProcessTree:
		r.noteTree(payload)
	case packetSystemInfo:
		r.index.Info.Kernel = payload.Child(systemUname).TextOf(unameRelease)
	}
}

// cut ends the scan early. start is what there is of the broken packet.
func (r *reader) cut(why string, start []byte) {
	h := readHeader(protowalk.Parse(start, new(bool)))
	now := r.timeOf(&h, &sequence{})
	r.index.Cut(why, h.hasTime && r.index.IsLastDump(now))
	r.heaps.dropLastSamples()
}

func (r *reader) finish() (*model.Recording, error) {
	var unfinished bool
	for _, seq := range r.sequences {
		r.heaps.resolve(seq.names)
		for _, profile := range seq.continued {
			profile.Parts, unfinished = nil, true
		}
	}
	if unfinished {
		r.index.Warnings = append(r.index.Warnings, "the trace ends inside a heap profile, which is left out")
	}
	if r.damagedPackets > 0 {
		r.index.Warnings = append(r.index.Warnings,
			"the trace has "+units.Plural(r.damagedPackets, "damaged packet")+"; what is intact is shown")
	}
	r.heaps.applySymbols()
	r.sequences, r.tracks = nil, nil
	return r.index.Recording()
}

// decode adds the packets of a part to their dump.
func (r *reader) decode(at part, dump *trace.Dump) error {
	packets, err := r.fetch(at)
	for m := protowalk.Parse(packets, new(bool)); m.Next(); {
		h := readHeader(m.Inner())
		switch payload := h.payload.Inner(); {
		case at.profile != nil && h.payload.Field == packetStackSample:
			r.decodeStackSample(payload, at.profile, dump)
		case at.profile != nil:
			r.decodeProfile(payload, at.profile, dump)
		case h.payload.Field == packetSnapshot:
			decodeSnapshot(payload, dump)
		case h.payload.Field == packetSmaps:
			decodeSmaps(payload, dump)
		case h.payload.Field == packetProcessStats:
			decodeStats(payload, dump)
		}
	}
	return err
}
