package hotspot

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	maxThreads   = 1 << 16
	maxStackSize = 1 << 30 // the most that -Xss allows
)

// Span is a range of addresses. It is empty if the JVM does not tell.
type Span struct{ Start, Size uint64 }

// Overlap returns how many bytes of [start, end) lie in the span.
func (s Span) Overlap(start, end uint64) uint64 {
	start, end = max(start, s.Start), min(end, s.Start+s.Size)
	return max(start, end) - start
}

// Layout says where a JVM has reserved its parts. The zero value knows nothing.
type Layout struct {
	// Heap is the Java heap, of which ZGC may give none, and Code the code cache.
	Heap, Code Span
	// Tables are the collector's card tables and, with G1, its mark bitmaps and offset table.
	Tables []Span
	// Stacks are those of the Java threads. Their list may change while it is read, so the caller
	// checks each against the mappings.
	Stacks []Span

	fields  fields
	buffers bufferCounters
}

// Update reads the stacks, and whatever else is not known yet, since only stacks come and go. While
// the JVM is starting the tables are left for later. It fails if the heap or code cannot be read.
func (l *Layout) Update(process target.Process, maps []model.Mapping, isStarting bool) error {
	l.Stacks = nil
	r, err := openReader(process, maps, l.fields)
	if err != nil {
		return err
	}
	defer r.memory.Close()
	l.fields = r.fields
	if l.Heap.Size == 0 || l.Code.Size == 0 || isStarting {
		heap, code := r.heap(), r.code()
		if r.err != nil {
			return r.err
		}
		l.Heap, l.Code = heap, code
	}
	if l.Tables == nil && l.Heap.Size > 0 && !isStarting {
		if tables := r.tables(l.Heap); r.err == nil {
			l.Tables = tables
		}
	}
	l.Stacks = r.stacks()
	return nil
}

func (r *reader) heap() Span {
	heap := r.static("Universe::_collectedHeap")
	offset, ok := r.fields["CollectedHeap::_reserved"]
	if heap == 0 || !ok {
		return Span{}
	}
	return Span{r.member(heap+offset, "MemRegion::_start"), wordSize * r.member(heap+offset, "MemRegion::_word_size")}
}

func (r *reader) code() Span {
	low, high := r.static("CodeCache::_low_bound"), r.static("CodeCache::_high_bound")
	if low == 0 || high < low {
		return Span{}
	}
	return Span{low, high - low}
}

// stacks leaves out those that cannot be read, as that of a thread which has just ended.
func (r *reader) stacks() (stacks []Span) {
	list := r.static("ThreadsSMRSupport::_java_thread_list")
	count := min(uint32(r.member(list, "ThreadsList::_length")), maxThreads)
	threads, _ := r.words(r.member(list, "ThreadsList::_threads"), int(count))
	for _, thread := range threads {
		top, size := r.member(thread, "JavaThread::_stack_base"), r.member(thread, "JavaThread::_stack_size")
		if size > 0 && size <= min(top, maxStackSize) {
			stacks = append(stacks, Span{top - size, size})
		}
	}
	return stacks
}
