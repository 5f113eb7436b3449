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

// TypeCounts returns the number of objects of each type that a process has, by the path of its ledger row.
func TypeCounts(dump *model.Dump, process *model.ProcessSample) (counts map[string]int64) {
	heaps := dump.HeapsOf(process)
	for i := range process.Nodes {
		node := &process.Nodes[i]
		for _, entry := range node.Entries {
			if entry.Name == model.CountEntry && heaps.Of(node.Path).HasCycleCollector() {
				if counts == nil {
					counts = map[string]int64{}
				}
				counts[node.Path] += entry.Number
			}
		}
	}
	return counts
}

// countObjects gives the rows of types their Objects.
func countObjects(rows []Row, counts map[string]int64) {
	for i := range rows {
		if count, isType := counts[rows[i].Path]; isType {
			rows[i].Objects = model.Known(count)
		}
	}
}
