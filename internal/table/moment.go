package table

import "github.com/memcensus/memcensus/internal/analysis/ledger"

// Opening returns the dump that a report of the peak explains.
func (q Query) Opening() (n int, found bool) {
	q.At = AtPeak
	n, found = q.dumpToExplain()
	if found {
		return n, true
	}
	for _, weigh := range []weigh{withNodes, withStacks, withProcesses} {
		if picked := q.pick(weigh); len(picked) > 0 {
			return picked[0], true
		}
	}
	return len(q.Dumps) - 1, len(q.Dumps) > 0
}

// Remarks returns what a report says under the trees of dump n: the figures that put
// it in context, and what makes it uncertain.
func (q Query) Remarks(book *ledger.AnalyzedDump, n int) (context, warnings []string) {
	a := &Answer{Query: q, Book: book, Number: n}
	a.addContext(page{book, n})
	a.warnOfDump()
	return a.Context, a.Warnings
}
