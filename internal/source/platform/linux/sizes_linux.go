package linux

import (
	"cmp"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/procfs"
)

// objectSizes is what polls know of the last dump's shared memory.
type objectSizes struct {
	// counted are the objects of the footprint whose size can be read, the largest first.
	counted []sizedObject
	// bytes is their sum, and atDump and highest are that at the last dump and at most since.
	bytes, atDump, highest int64
	// beside is the sum of the other objects.
	beside int64
	next   int
}

type sizedObject struct {
	*object
	bytes int64
}

const (
	// objectsPerPoll is how many objects are sized in a poll, on average.
	objectsPerPoll = 16
	// A poll sizes at most this many of the largest objects, and as many of the others in turn.
	mostResized = 128
)

func newObjectSizes(objects []*object) (s objectSizes) {
	for _, o := range objects {
		if o.Counted && o.Size.IsKnown() {
			s.counted = append(s.counted, sizedObject{o, o.Size.OrZero()})
			s.bytes += o.Size.OrZero()
		} else {
			s.beside += max(o.Size.OrZero(), o.totalPSS)
		}
	}
	slices.SortStableFunc(s.counted, func(a, b sizedObject) int { return cmp.Compare(b.bytes, a.bytes) })
	s.atDump, s.highest = s.bytes, s.bytes
	return s
}

// known returns the most shared memory that dumps and polls have accounted for.
func (s *objectSizes) known() int64 { return s.highest + s.beside }

// growth returns the part of that which came after the last dump, and so is in no process's share.
func (s *objectSizes) growth() int64 { return s.highest - s.atDump }

// resize reads the sizes again. An object that is no longer where it was counts for nothing until the next dump.
func (s *objectSizes) resize(f *files) {
	segments := sync.OnceValue(f.readSegments)
	largest := min(len(s.counted), mostResized)
	rest := s.counted[largest:]
	for i := range largest + min(len(rest), mostResized) {
		o := &s.counted[min(i, largest-1)]
		if i >= largest {
			s.next = (s.next + 1) % len(rest)
			o = &rest[s.next]
		}
		bytes := o.sizeNow(segments)
		s.bytes, o.bytes = s.bytes+bytes-o.bytes, bytes
	}
	s.highest = max(s.highest, s.bytes)
}

func (o *object) sizeNow(segments func() []procfs.Segment) int64 {
	if procfs.IsGVisor() {
		return o.Size.OrZero() // there its growth shows as that of its processes
	}
	if o.handle != "" {
		if status, ok := o.stat(o.handle); ok {
			return status.occupied
		}
	} else if o.key.ipcNamespace != 0 {
		if segment := o.among(segments()); segment.Attached > 0 {
			return segment.Size.OrZero()
		}
	}
	return 0
}
