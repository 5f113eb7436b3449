package hotspot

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

// Heap returns the addresses reserved for the Java heap. ZGC may give none.
func (s *Structs) Heap() Span {
	heap := s.static("Universe::_collectedHeap")
	offset, ok := s.fields["CollectedHeap::_reserved"]
	if heap == 0 || !ok {
		return Span{}
	}
	return Span{s.member(heap+offset, "MemRegion::_start"), wordSize * s.member(heap+offset, "MemRegion::_word_size")}
}

// Code returns the addresses reserved for the code cache.
func (s *Structs) Code() Span {
	low, high := s.static("CodeCache::_low_bound"), s.static("CodeCache::_high_bound")
	if low == 0 || high < low {
		return Span{}
	}
	return Span{low, high - low}
}

// Stacks returns the stacks of the Java threads. The list may change while it is
// read, so the caller checks each against the mappings.
func (s *Structs) Stacks() (stacks []Span) {
	list := s.static("ThreadsSMRSupport::_java_thread_list")
	count := min(uint32(s.member(list, "ThreadsList::_length")), maxThreads)
	for _, thread := range s.words(s.member(list, "ThreadsList::_threads"), wordSize*int(count)) {
		top, size := s.member(thread, "JavaThread::_stack_base"), s.member(thread, "JavaThread::_stack_size")
		if size > 0 && size <= min(top, maxStackSize) {
			stacks = append(stacks, Span{top - size, size})
		}
	}
	return stacks
}
