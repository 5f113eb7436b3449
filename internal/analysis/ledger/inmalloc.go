package ledger

import "github.com/memcensus/memcensus/internal/model"

// moveOutOfMalloc settles the heaps that have some of their objects in malloc's blocks. Those bytes stay in the
// heap's rows, so that a type has one row wherever its objects lie, and they leave malloc's.
func (l *ledger) moveOutOfMalloc(process *model.ProcessSample, heaps model.Heaps) {
	for i := range heaps {
		name := heaps[i].Name
		if !heaps[i].HasCycleCollector() {
			continue
		}
		entry, found := process.Entry(name, model.InMallocEntry)
		if !found {
			continue
		}
		bytes := take(&entry.Number, &l.pool(name).claimed)
		// What malloc's own nodes have claimed is paid for already.
		for _, path := range [...]string{model.MallocLive, model.MallocInherited} {
			take(&bytes, &l.rows.get(path).Bytes)
		}
		l.pool(model.CategoryMalloc).claimed += bytes

		// The kernel joins the heap's mappings with those of large blocks, so either may have the other's category.
		own := *l.pool(name)
		*l.pool(name) = pool{claimed: own.claimed}
		anonymous := l.pool(model.CategoryAnonymous)
		anonymous.bytes += own.bytes
		anonymous.swapped += own.swapped
		anonymous.othersBear += own.othersBear
	}
}
