// Package fleet defines the tables that ClickHouse works out over many hosts. Every
// value starts from a host's peak in a period, which no repeated row can change.
package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/table"
)

// Selection picks hosts' values.
type Selection struct {
	// The hours that hold From and To count whole.
	From, To time.Time
	Program  string
	Labels   []string // each as "name=value"
}

func (s Selection) condition() string {
	from, to := max(s.From.Truncate(time.Hour).Unix(), 0), max(s.To.Unix(), 0)
	conditions := []string{fmt.Sprintf("hour >= toDateTime(%d) AND hour <= toDateTime(%d)", from, to)}
	if s.Program != "" {
		conditions = append(conditions, "program = "+clickhouse.Quote(s.Program))
	}
	for _, label := range s.Labels {
		conditions = append(conditions, "has(labels, "+clickhouse.Quote(label)+")")
	}
	return "(" + strings.Join(conditions, " AND ") + ")"
}

// Query asks about the footprints of programs, or about their ledgers' paths.
type Query struct {
	Client *clickhouse.Client
	Selection
	ByPath bool
	Limit  int // 0 for all
}

// row has the columns of all tables.
type row struct {
	Program, Path, Host     string
	Hosts, Total, Typical   int64
	Highest, Before, After  int64
	HostsBefore, HostsAfter int64
}

// hostPeaks returns the subquery with a row for each host, program and path.
func (q Query) hostPeaks(columns, condition string) string {
	paths := map[bool]string{false: "path = ''", true: "path != ''"}[q.ByPath]
	return fmt.Sprintf("(SELECT program, path, host, %s FROM %s WHERE %s AND %s GROUP BY program, path, host)",
		columns, q.Client.Table(clickhouse.Peaks), paths, condition)
}

func (q Query) table(ctx context.Context, name, query string, fields ...table.Field[row]) (*table.Table, error) {
	if q.Limit > 0 {
		query += fmt.Sprint(" LIMIT ", q.Limit)
	}
	rows, err := clickhouse.Select[row](ctx, q.Client, query)
	fields = append(fields, table.Of("program", table.Text, func(r row) any { return r.Program }))
	if q.ByPath {
		fields = append(fields, table.Of("path", table.Text, func(r row) any { return r.Path }))
	}
	t := table.New(name, fields, table.Records(rows))
	return t.WithHint("no host sent anything that fits; try a longer --since, or fewer filters"), err
}

// Largest ranks by the sum of the hosts' peaks.
func (q Query) Largest(ctx context.Context) (*table.Table, error) {
	return q.table(ctx, map[bool]string{false: "programs", true: "paths"}[q.ByPath],
		"SELECT program, path, count() AS hosts, sum(bytes) AS total, quantileExact(0.5)(bytes) AS typical, "+
			"max(bytes) AS highest FROM "+
			q.hostPeaks("maxMerge(peak) AS bytes", q.condition())+
			" GROUP BY program, path ORDER BY total DESC, program, path",
		table.Of("total", table.Bytes, func(r row) any { return r.Total }),
		table.Of("hosts", table.Count, func(r row) any { return r.Hosts }),
		table.Of("median", table.Bytes, func(r row) any { return r.Typical }),
		table.Of("highest", table.Bytes, func(r row) any { return r.Highest }))
}

// outlierMargin is how far above the median an outlier lies: six times the spread, a fifth of the median, and 1 MiB.
const outlierMargin = "greatest(6 * (typical - low), greatest(intDiv(typical, 5), 1048576))"

// Outliers lists the hosts that lie far above the others with the same program. The
// spread is taken from the lower half, which the outliers cannot widen.
func (q Query) Outliers(ctx context.Context) (*table.Table, error) {
	t, err := q.table(ctx, "outliers",
		"SELECT program, path, name AS host, highest, typical, hosts FROM (SELECT program, path, count() AS hosts, "+
			"groupArray(host) AS names, groupArray(bytes) AS peaks, "+
			"quantileExact(0.5)(bytes) AS typical, quantileExact(0.25)(bytes) AS low FROM "+
			q.hostPeaks("maxMerge(peak) AS bytes", q.condition())+
			" GROUP BY program, path HAVING hosts >= 3) ARRAY JOIN names AS name, peaks AS highest "+
			"WHERE highest - typical > "+outlierMargin+" ORDER BY highest - typical DESC, host",
		table.Of("peak", table.Bytes, func(r row) any { return r.Highest }),
		table.Of("median", table.Bytes, func(r row) any { return r.Typical }),
		table.Of("excess", table.Change, func(r row) any { return r.Highest - r.Typical }),
		table.Extra("hosts", table.Count, func(r row) any { return r.Hosts }),
		table.Of("host", table.Text, func(r row) any { return r.Host }))
	return t.WithHint("no host stands out among three or more with the same program"), err
}

// Change compares the median host of an earlier selection with that of the query's own.
func (q Query) Change(ctx context.Context, before Selection) (*table.Table, error) {
	a, b := before.condition(), q.condition()
	peaks := q.hostPeaks(fmt.Sprintf("maxIf(finalizeAggregation(peak), %s) AS a, max(%[1]s) AS has_a, "+
		"maxIf(finalizeAggregation(peak), %s) AS b, max(%[2]s) AS has_b", a, b),
		"("+a+" OR "+b+")")
	return q.table(ctx, "changes",
		"SELECT program, path, quantileExactIf(0.5)(a, has_a) AS before, quantileExactIf(0.5)(b, has_b) AS after, "+
			"sum(has_a) AS hostsBefore, sum(has_b) AS hostsAfter FROM "+
			peaks+" GROUP BY program, path ORDER BY abs(after - before) DESC, program, path",
		table.Of("before", table.Bytes, func(r row) any { return table.CellIf(r.HostsBefore > 0, r.Before) }),
		table.Of("after", table.Bytes, func(r row) any { return table.CellIf(r.HostsAfter > 0, r.After) }),
		table.Of("change", table.Change, func(r row) any {
			return table.CellIf(r.HostsBefore > 0 && r.HostsAfter > 0, r.After-r.Before)
		}),
		table.Of("hosts_before", table.Count, func(r row) any { return r.HostsBefore }),
		table.Of("hosts_after", table.Count, func(r row) any { return r.HostsAfter }))
}
