package wire

import (
	"errors"
	"slices"
	"sync"
)

// maxSectionBytes keeps a runaway provider from taking the program's memory,
// and the other providers' share of the answer.
const maxSectionBytes = 32 << 20

var (
	errLongPath    = errors.New("a path is longer than 4096 bytes")
	errLongSection = errors.New("the report is larger than 32 MiB; report sums in place of single objects")
)

// Section collects one provider's records. They are encoded at once, so a report
// leaves no garbage in the heap that it measures.
type Section struct {
	detail    int
	anonymize bool

	mu      sync.Mutex
	records Line
	node    string // the path to which details would now apply
	closed  bool
	err     error
}

// NewSection returns a section that appends to buffer.
func NewSection(buffer Line, detail int, anonymize bool) *Section {
	return &Section{records: buffer, detail: detail, anonymize: anonymize}
}

// Request returns what the recorder asked for.
func (s *Section) Request() (detail int, anonymize bool) { return s.detail, s.anonymize }

// Declare adds the records that encode returns, which mention the node at path.
func (s *Section) Declare(path string, encode func(Line) Line) { s.add(path, false, encode) }

// Describe adds records about the node at path, going back to it if need be.
func (s *Section) Describe(path string, encode func(Line) Line) { s.add(path, true, encode) }

func (s *Section) add(path string, resume bool, encode func(Line) Line) {
	if !s.CheckPath(path) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.err != nil {
		return
	}
	// Append grows a large buffer by a quarter, leaving four times its size behind.
	const room = 256
	if cap(s.records)-len(s.records) < room {
		s.records = slices.Grow(s.records, len(s.records)+room)
	}
	if resume && s.node != path {
		s.records = s.records.Begin("node").Path(path).End()
	}
	s.records, s.node = encode(s.records), path
	if len(s.records) > maxSectionBytes {
		s.records, s.err = nil, errLongSection
	}
}

// CheckPath reports whether path fits in a line, and if not fails the section.
func (s *Section) CheckPath(path string) bool {
	if len(path) <= MaxPathBytes {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = errLongPath
	return false
}

// Close returns the buffer with the records. Whatever is added later is ignored.
func (s *Section) Close() (Line, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := s.records
	s.records, s.closed = nil, true
	return records, s.err
}
