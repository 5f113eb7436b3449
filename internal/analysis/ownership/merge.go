package ownership

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// merger joins the mentions of one path. The first value of everything stays.
type merger struct {
	node   *model.Node
	copied bool
}

// add returns the merger of the mentions so far.
func (m *merger) add(next *model.Node) *model.Node {
	if m.node == nil {
		m.node = next
		return next
	}
	if !m.copied {
		if repeats(m.node, next) {
			return m.node
		}
		clone := *m.node
		clone.Entries = append([]model.Entry(nil), clone.Entries...)
		m.node, m.copied = &clone, true
	}
	m.node.Size = m.node.Size.Or(next.Size)
	m.node.Weak = m.node.Weak && next.Weak
	m.node.Entries = append(m.node.Entries, next.Entries...)
	m.node.Segment = cmp.Or(m.node.Segment, next.Segment)
	m.node.PrivateElements |= next.PrivateElements
	if len(m.node.Ranges) == 0 {
		m.node.Ranges = next.Ranges
	}
	return m.node
}

// repeats reports whether next is just first again, as each further mention of
// a shared segment tends to be.
func repeats(first, next *model.Node) bool {
	return first.Size == next.Size && first.Weak == next.Weak && first.Segment == next.Segment &&
		first.PrivateElements == next.PrivateElements && len(next.Ranges) == 0 && slices.Equal(first.Entries, next.Entries)
}
