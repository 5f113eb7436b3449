package clickhouse

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// Of a dump's paths and stacks the largest are stored, and the rest as one row.
const (
	maxPaths  = 200
	maxStacks = 500
	other     = "(other)"
)

// rowKey holds the columns that every row starts with.
type rowKey struct {
	Started   string   `json:"started"`
	Recording uint64   `json:"recording"`
	Dump      int      `json:"dump"`
	Time      int64    `json:"time"`
	Host      string   `json:"host"`
	Program   string   `json:"program"`
	Labels    []string `json:"labels"`
}

type dumpRow struct {
	rowKey
	Trigger    model.Trigger `json:"trigger"`
	Detail     string        `json:"detail"`
	Footprint  int64         `json:"footprint"`
	FileBacked *int64        `json:"file_backed"`
	Processes  int           `json:"processes"`
	Missing    int           `json:"missing"`
}

type ledgerRow struct {
	rowKey
	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Swapped int64  `json:"swapped"`
}

type stackRow struct {
	rowKey
	Heap       string   `json:"heap"`
	Stack      uint64   `json:"stack"`
	Frames     []string `json:"frames"`
	LiveBytes  int64    `json:"live_bytes"`
	LiveCount  int64    `json:"live_count"`
	TotalBytes int64    `json:"total_bytes"`
	TotalCount int64    `json:"total_count"`
}

// ledgerRows adds up the ledgers of all processes, by paths without pids, addresses and ids.
func ledgerRows(a rowKey, dump *model.Dump) (rows []any) {
	general, kept := diff.SumLedgers(dump), map[string]ledger.Row{}
	for i, row := range slices.SortedFunc(maps.Values(general), func(x, y ledger.Row) int {
		return cmp.Or(cmp.Compare(max(y.Bytes, -y.Bytes), max(x.Bytes, -x.Bytes)), cmp.Compare(x.Path, y.Path))
	}) {
		if i >= maxPaths || row.Path == "" {
			row.Path = other
		}
		sum := kept[row.Path]
		kept[row.Path] = ledger.Row{Path: row.Path, Bytes: sum.Bytes + row.Bytes, Swapped: sum.Swapped + row.Swapped}
	}
	for _, row := range kept {
		rows = append(rows, ledgerRow{a, row.Path, row.Bytes, row.Swapped})
	}
	return rows
}

// stackRows adds up the profiles of all running processes, by the names of their functions.
func stackRows(a rowKey, dump *model.Dump) (rows []any) {
	add := func(sums map[uint64]*stackRow, row stackRow) {
		row.Stack = model.NodeID(row.Heap + "\x00" + strings.Join(row.Frames, "\x00"))
		if sum := sums[row.Stack]; sum != nil {
			row.LiveBytes, row.LiveCount = row.LiveBytes+sum.LiveBytes, row.LiveCount+sum.LiveCount
			row.TotalBytes, row.TotalCount = row.TotalBytes+sum.TotalBytes, row.TotalCount+sum.TotalCount
		}
		sums[row.Stack] = &row
	}
	all, kept := map[uint64]*stackRow{}, map[uint64]*stackRow{}
	for i := range dump.Processes {
		for _, profile := range dump.Processes[i].Profiles {
			for _, s := range profile.Samples {
				add(all, stackRow{
					a, profile.Heap, 0, append([]string{}, s.Stack.Names()...), s.LiveBytes(), s.LiveCount(),
					s.AllocatedBytes, s.AllocatedCount,
				})
			}
		}
	}
	for i, row := range slices.SortedFunc(maps.Values(all), func(x, y *stackRow) int {
		return cmp.Or(cmp.Compare(y.LiveBytes, x.LiveBytes), cmp.Compare(x.Stack, y.Stack))
	}) {
		if i >= maxStacks || row.LiveBytes == 0 {
			row.Frames = []string{other}
		}
		add(kept, *row)
	}
	for _, row := range kept {
		rows = append(rows, row)
	}
	return rows
}
