package source

import "github.com/memcensus/memcensus/internal/model"

// Requested says which part of a process's private memory a request of ours has caused:
// what lies above Own, up to Most.
type Requested struct {
	Own, Most int64
	// Path is the ledger's row that has it, once it is freed.
	Path string
}

// Of returns our part of an amount of private memory.
func (r Requested) Of(private int64) int64 { return min(max(0, private-r.Own), r.Most) }

// Mark gives a process of a dump our part of its memory.
func (r Requested) Mark(process *model.ProcessSample) {
	process.Requested, process.RequestedPath = r.Of(PrivateMemory(&process.Counters).OrZero()), ""
	if process.Requested > 0 {
		process.RequestedPath = r.Path
	}
}

// PrivateMemory is a process's anonymous memory in full, with its swap and its page tables.
func PrivateMemory(c *model.Counters) model.Amount {
	return c.Anonymous.Or(c.RSSAnon).Plus(model.Known(c.Swap.OrZero() + c.PageTables.OrZero()))
}
