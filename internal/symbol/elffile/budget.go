package elffile

import "sync/atomic"

// Budget bounds what files can make us spend. It is safe for concurrent use.
type Budget struct {
	left   atomic.Int64
	parent *Budget
}

// NewBudget returns a budget of the given number of bytes.
func NewBudget(bytes int64) *Budget {
	budget := new(Budget)
	budget.left.Store(bytes)
	return budget
}

// Part returns a budget that draws on b, but no more than bytes.
func (b *Budget) Part(bytes int64) *Budget {
	part := NewBudget(bytes)
	part.parent = b
	return part
}

// Spend takes bytes from the budget, and reports whether they were there.
func (b *Budget) Spend(bytes int64) bool {
	if b.left.Add(-bytes) >= 0 && (b.parent == nil || b.parent.Spend(bytes)) {
		return true
	}
	b.left.Add(bytes)
	return false
}
