package tracker

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

const (
	maxSites       = 1 << 19
	maxLiveObjects = 1 << 24
)

type siteKey struct {
	stack  *agent.Stack
	thread string
	class  class
}

// site holds the counters of one class at one stack on one thread.
type site struct {
	siteKey
	allocated, freed     amount
	live                 int
	minLength, maxLength model.Amount
}

// object stands for weight objects of its size.
type object struct {
	site   int32
	weight float32
	size   int64
	born   time.Duration
}

func (o object) amount() amount {
	return amount{float64(o.weight) * float64(o.size), float64(o.weight)}
}

// heap tracks Java's objects, or one kind of JNI reference.
type heap struct {
	name string
	// interval is the last one that sampled, or 0 if none did.
	interval         int64
	lost             int64
	sites            []site
	indexOf          map[siteKey]int32
	live             map[uint64]object // by tag or handle
	allocated, freed amount
	history          history
}

func newHeap(name string) *heap {
	return &heap{name: name, indexOf: map[siteKey]int32{}, live: map[uint64]object{}, history: newHistory()}
}

func (h *heap) allocate(id uint64, key siteKey, o object, length int64) {
	h.free(id, o.born) // a handle whose deletion was lost
	index, known := h.indexOf[key]
	if !known && len(h.sites) >= maxSites || len(h.live) >= maxLiveObjects {
		h.lost++
		return
	}
	if !known {
		index = int32(len(h.sites))
		h.indexOf[key], h.sites = index, append(h.sites, site{siteKey: key})
	}
	o.site = index
	h.live[id] = o
	h.history.see(o.born)
	h.allocated.add(o.amount())
	s := &h.sites[index]
	s.allocated.add(o.amount())
	s.live++
	if length >= 0 {
		s.minLength = model.Known(min(length, s.minLength.Or(model.Known(length)).OrZero()))
		s.maxLength = model.Known(max(length, s.maxLength.OrZero()))
	}
}

// free records the end of an object. It ignores what was allocated before tracking began.
func (h *heap) free(id uint64, at time.Duration) {
	o, isLive := h.live[id]
	if !isLive {
		return
	}
	delete(h.live, id)
	h.freed.add(o.amount())
	h.history.noteFreed(o, at)
	s := &h.sites[o.site]
	s.freed.add(o.amount())
	s.live--
	if s.live == 0 {
		s.freed = s.allocated // to the last bit
	}
}

// Snapshot is the state of a Tracker at one moment.
type Snapshot struct {
	profiles []model.Profile
	stacks   [][]*agent.Stack // of each profile's samples
	name     func(*agent.Stack) *model.Stack
}

func (h *heap) addTo(snapshot *Snapshot, lost int64, withHistory bool) {
	profile := model.Profile{
		Heap: h.name, Interval: h.interval, Lost: h.lost + lost, Samples: make([]model.Sample, len(h.sites)),
	}
	stacks := make([]*agent.Stack, len(h.sites))
	for i := range h.sites {
		s := &h.sites[i]
		stacks[i], profile.Samples[i] = s.stack, model.Sample{
			Thread: s.thread, Class: s.class.name, Loader: s.class.loader,
			MinLength: s.minLength, MaxLength: s.maxLength,
			AllocatedBytes: round(s.allocated.bytes), AllocatedCount: round(s.allocated.count),
			FreedBytes: round(s.freed.bytes), FreedCount: round(s.freed.count),
		}
	}
	if withHistory {
		profile.Lifetimes, profile.Grain = h.history.lifetimes(h.live)
	}
	snapshot.profiles, snapshot.stacks = append(snapshot.profiles, profile), append(snapshot.stacks, stacks)
}

// Profiles names the frames, which can take a while. The tracker may go on meanwhile.
func (s Snapshot) Profiles() []model.Profile {
	for p, stacks := range s.stacks {
		for i, stack := range stacks {
			s.profiles[p].Samples[i].Stack = s.name(stack)
		}
	}
	return s.profiles
}
