package heaptable

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
)

func summaryTable(q Query) *table.Table {
	constant := func(name string, kind table.Kind, value any) table.Field[struct{}] {
		return table.Of(name, kind, func(struct{}) any { return value })
	}
	fields := []table.Field[struct{}]{
		constant("runtime", table.Text, q.Runtime),
		constant("format", table.Text, q.Format),
		constant("layout", table.Text, q.Layout),
		constant("taken", table.Text, table.CellIf(!q.Taken.IsZero(), q.Taken.Format(time.RFC3339))),
		constant("objects", table.Count, q.Total().Count),
		constant("bytes", table.Bytes, q.Total().Bytes),
	}
	for _, reach := range heapgraph.Reaches {
		total := q.TotalWithReach(reach)
		fields = append(fields,
			constant(reach.String()+"_objects", table.Count, total.Count),
			constant(reach.String()+"_bytes", table.Bytes, total.Bytes))
	}
	fields = append(fields,
		constant("native_bytes", table.Bytes, q.native(q.RetainedNative(q.Top()))),
		constant("duplicate_bytes", table.Bytes, q.wastedByDuplicates()),
		constant("classes", table.Count, int64(len(NewQuery(q.Heap).classRows()))),
		constant("roots", table.Count, int64(len(q.Roots))),
		constant("references", table.Count, int64(len(q.Edges))),
		constant("absent", table.Count, q.Absent),
		constant("complete", table.Flag, !q.Partial),
	)
	return newTable("summary", "", fields, slices.Values([]struct{}{{}}))
}

func heapsTable(q Query) *table.Table {
	type row = heapgraph.SpaceTotal
	objects := q.Nodes()
	if q.Focus != heapgraph.None {
		objects = q.Subtree(q.Focus)
	}
	return newTable("heaps", cmp.Or(q.WhyNoSpaces, "this dump has a single heap"), []table.Field[row]{
		table.Of("count", table.Count, func(r row) any { return r.Count }),
		table.Of("shallow", table.Bytes, func(r row) any { return r.Bytes }),
		table.Of("heap", table.Text, func(r row) any { return r.Name }),
	}, slices.Values(q.BySpace(q.OfClasses(objects, q.wants))))
}

func contextsTable(q Query) *table.Table {
	type row = heapgraph.Context
	var contexts []row
	if details, ok := q.Details.(heapgraph.ContextDetails); ok {
		contexts = details.Contexts()
	}
	return newTable("native-contexts", cmp.Or(q.WhyNoContexts, "this dump has no contexts"), []table.Field[row]{
		idField(q, "id", false, func(r row) heapgraph.NodeID { return r.Node }),
		table.Of("count", table.Count, func(r row) any { return r.Count }),
		table.Of("bytes", table.Bytes, func(r row) any { return r.Bytes }),
		table.Of("context", table.Text, func(r row) any { return r.Name }),
	}, slices.Values(contexts))
}

func rootsTable(q Query) *table.Table {
	type row = heapgraph.Root
	roots := slices.DeleteFunc(slices.Clone(q.Roots), func(r row) bool { return !q.wants(q.ClassOf[r.Node]) })
	slices.SortStableFunc(roots, func(a, b row) int { return cmp.Compare(q.Retained(b.Node), q.Retained(a.Node)) })
	return newTable("roots", noMatchHint, objectFields(q, func(r row) heapgraph.NodeID { return r.Node },
		table.Of("kind", table.Text, func(r row) any { return r.Kind }),
	), slices.Values(roots))
}

func (q Query) wastedByDuplicates() (bytes int64) {
	for _, duplicate := range q.Duplicates {
		bytes += duplicate.Wasted
	}
	return bytes
}

func duplicatesTable(q Query) *table.Table {
	type row = heapgraph.Duplicate
	return newTable("duplicates", "no two strings are equal", []table.Field[row]{
		table.Of("count", table.Count, func(r row) any { return r.Count }),
		table.Of("bytes", table.Bytes, func(r row) any { return r.Bytes }),
		table.Of("wasted", table.Bytes, func(r row) any { return r.Wasted }),
		idField(q, "example", false, func(r row) heapgraph.NodeID { return r.Example }),
		table.Of("text", table.Text, func(r row) any { return q.text(r.Example) }),
	}, slices.Values(q.Duplicates))
}
