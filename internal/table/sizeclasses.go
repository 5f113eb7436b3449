package table

import (
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

func sizeClassesTable(q explain.Query) *Table {
	type row struct {
		about
		model.SizeClass
	}
	return New("size-classes", processFields(
		Of("allocator", Text, func(r row) any { return r.Allocator }),
		Of("size", Bytes, func(r row) any { return r.Size }),
		Of("live_count", Count, func(r row) any { return r.Count }),
		Of("live_bytes", Bytes, func(r row) any { return r.Bytes }),
		Of("free_bytes", Bytes, func(r row) any { return r.Free }),
	), fromProcesses(q, explain.WithNodes, func(process processRow) (rows []row) {
		for _, class := range process.SizeClasses {
			rows = append(rows, row{process.about, class})
		}
		return rows
	})).WithHint("size classes come from a walk of malloc's heap, which `memcensus snap` and `ctl dump` always make")
}
