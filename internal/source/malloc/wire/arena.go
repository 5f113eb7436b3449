package wire

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"time"
	"unsafe"
)

// An arena is a header and a power of two of slots.
const (
	HeaderBytes = int(unsafe.Sizeof(header{}))
	SlotBytes   = int(unsafe.Sizeof(slot{}))
)

const (
	processBuckets  = 256
	minSlots        = 1024
	batchEvents     = 64
	slotPayload     = 24
	maxPayloadBytes = 2048
	// maxQueued is how far the head may run beyond a full ring.
	maxQueued = 1 << 24
	// releaseEvery is how often, in slots, writers get room during a long read.
	releaseEvery = 4096
	// holeTimeout is how long an unfinished slot may keep the writers waiting.
	holeTimeout = time.Second
)

// ErrScribbled reports an arena whose content no shim would have written.
var ErrScribbled = errors.New("the buffer was overwritten")

type header struct {
	head           atomic.Uint64
	_              [120]byte
	tail           atomic.Uint64
	heartbeat      atomic.Uint32
	closed         atomic.Uint32
	_              uint64 // the heartbeat at which the writers stopped waiting
	recorder       RecorderState
	abandonedUntil atomic.Uint64
	_              [840]byte
	paused         [processBuckets]atomic.Uint32
	lost           [processBuckets]atomic.Uint64
}

type slot struct {
	header atomic.Uint64
	words  [3]uint64
}

// hole is a slot that was reserved and is not yet written.
type hole struct {
	position uint64
	since    time.Time // from when it has been in the writers' way
}

// Arena is the reading end of the ring that one program and its forked
// descendants write to. It is not safe for concurrent use.
type Arena struct {
	header   *header
	slots    []slot
	lapShift int
	// next is the first position not looked at; the holes lie before it.
	next      uint64
	holes     []hole
	abandoned int64
	batch     []Event
	text      []byte
}

// IsArenaSize reports whether a header and a power of two of slots have this size.
func IsArenaSize(size int64) bool {
	slotBytes := size - int64(HeaderBytes)
	return slotBytes >= int64(minSlots*SlotBytes) && slotBytes&(slotBytes-1) == 0
}

// NewArena reads from memory, which holds a header and a power of two of slots.
func NewArena(memory []byte) *Arena {
	count := (len(memory) - HeaderBytes) / SlotBytes
	return &Arena{
		header:   (*header)(unsafe.Pointer(&memory[0])),
		slots:    unsafe.Slice((*slot)(unsafe.Pointer(&memory[HeaderBytes])), count),
		batch:    make([]Event, 0, batchEvents),
		lapShift: bits.TrailingZeros(uint(count)),
	}
}

// Read passes the waiting events to handle, in order and a few at a time, and returns the part of
// the ring that they filled. After an error the arena is of no further use.
//
// A writer may be preempted, stopped or killed with a slot half written. No
// later event can depend on that one, since its call has not returned, so Read
// goes past it and looks again each time.
func (a *Arena) Read(now time.Time, handle func([]Event)) (filled float64, err error) {
	// The head comes first: whatever an event below it depends on is complete by now.
	head := a.header.head.Load()
	waiting := head - a.next
	if waiting > uint64(len(a.slots))+maxQueued {
		return 0, ErrScribbled
	}
	// Writers beyond a full ring are still waiting for room.
	end := min(head, a.oldest()+uint64(len(a.slots)))
	if err := a.revisitHoles(now, head, handle); err != nil {
		return 0, err
	}
	for ; a.next < end; a.next++ {
		if a.next%releaseEvery == 0 {
			a.release(handle)
		}
		done, err := a.readSlot(a.next, handle)
		if err != nil {
			return 0, err
		}
		if !done {
			a.holes = append(a.holes, hole{a.next, now})
		}
	}
	a.release(handle)
	return float64(waiting) / float64(len(a.slots)), nil
}

func (a *Arena) revisitHoles(now time.Time, head uint64, handle func([]Event)) error {
	open := a.holes[:0]
	for _, h := range a.holes {
		done, err := a.readSlot(h.position, handle)
		if err != nil {
			return err
		}
		inTheWay := head-h.position > uint64(len(a.slots))/2
		switch {
		case !inTheWay && !done:
			open = append(open, hole{h.position, now})
		// A writer that gave up on a stopped recorder will not be back, and the others need not wait for it.
		case !done && now.Sub(h.since) < holeTimeout && h.position >= a.header.abandonedUntil.Load():
			open = append(open, h)
		case !done:
			a.abandoned++
		}
	}
	a.holes = open
	return nil
}

func (a *Arena) oldest() uint64 {
	if len(a.holes) > 0 {
		return a.holes[0].position
	}
	return a.next
}

// release gives the slots back once their events have been acted on, which is
// what a writer that is about to unload a library waits for.
func (a *Arena) release(handle func([]Event)) {
	a.flush(handle)
	a.header.tail.Store(a.oldest())
	a.header.heartbeat.Add(1)
	a.header.recorder.MarkRunning()
}

func (a *Arena) slot(position uint64) *slot { return &a.slots[position&uint64(len(a.slots)-1)] }

// readSlot reports false if the slot has not been written in this lap.
func (a *Arena) readSlot(position uint64, handle func([]Event)) (bool, error) {
	s := a.slot(position)
	word := s.header.Load()
	if uint8(word) != uint8(position>>a.lapShift+1) {
		return false, nil
	}
	kind := Kind(word >> 8)
	if kind == payload {
		return true, nil
	}
	a.batch = a.batch[:len(a.batch)+1]
	event := &a.batch[len(a.batch)-1]
	event.Kind, event.Thread, event.Process = kind, uint32(word>>16)&(1<<24-1), uint32(word>>40)
	event.Address, event.Size, event.Stack = s.words[0], s.words[1], s.words[2]
	switch {
	case kind < payload || kind > Frame || kind.hasPayload() && event.Size > maxPayloadBytes:
		a.batch = a.batch[:len(a.batch)-1]
		a.flush(handle)
		return false, ErrScribbled
	case kind.hasPayload():
		event.Payload = a.readPayload(position+1, int(event.Size))
		a.flush(handle)
	case len(a.batch) == batchEvents:
		a.flush(handle)
	}
	return true, nil
}

func (a *Arena) flush(handle func([]Event)) {
	if len(a.batch) > 0 {
		handle(a.batch)
		a.batch = a.batch[:0]
	}
}

func (a *Arena) readPayload(position uint64, size int) []byte {
	for a.text = a.text[:0]; len(a.text) < size; position++ {
		a.text = append(a.text, (*[slotPayload]byte)(unsafe.Pointer(&a.slot(position).words))[:]...)
	}
	return a.text[:size]
}

// TakeLost returns how many events a process has dropped since the last call.
// Processes whose ids lie 256 apart share a counter.
func (a *Arena) TakeLost(process uint32) int64 {
	return int64(min(a.header.lost[process%processBuckets].Swap(0), 1<<40))
}

// TakeAbandoned returns how many unfinished slots were given up since the last call.
func (a *Arena) TakeAbandoned() (count int64) {
	count, a.abandoned = a.abandoned, 0
	return count
}

// SetPaused tells a process whether to skip its allocations. It only saves
// work: where two processes share an entry, one of them goes on reporting.
func (a *Arena) SetPaused(process uint32, paused bool) {
	entry := &a.header.paused[process%processBuckets]
	if paused {
		entry.Store(process)
	} else {
		entry.CompareAndSwap(process, 0)
	}
}

// Close switches the shim off in every process that uses the arena.
func (a *Arena) Close() { a.header.closed.Store(1) }
