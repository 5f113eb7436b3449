package clickhouse

import (
	"context"
	"fmt"
	"strings"
)

// The tables. Peaks holds the highest value of each hour, and is filled by ClickHouse.
const (
	Dumps  = "dumps"
	Ledger = "ledger"
	Stacks = "stacks"
	Peaks  = "peaks"
)

// sentTables are those that get rows from us.
var sentTables = [...]string{Ledger, Stacks, Dumps}

// A recording lies in one partition, so its rows of one insert arrive together or not at all.
const (
	commonColumns = "started Date, recording UInt64, dump UInt32, time DateTime, host String, program String, labels Array(String)"
	commonEngine  = "ReplacingMergeTree PARTITION BY toYYYYMM(started) ORDER BY (host, program, started, recording, %s)"
)

var tables = []struct{ name, columns, engine string }{
	{Dumps, commonColumns + ",\n  trigger String, detail String, footprint Int64, file_backed Nullable(Int64), processes UInt32, missing UInt32",
		fmt.Sprintf(commonEngine, "dump")},
	{Ledger, commonColumns + ",\n  path String, bytes Int64, swapped Int64", fmt.Sprintf(commonEngine, "path, dump")},
	{Stacks, commonColumns + ",\n  heap String, stack UInt64, frames Array(String), live_bytes Int64, live_count Int64, total_bytes Int64, total_count Int64",
		fmt.Sprintf(commonEngine, "stack, dump")},
	{Peaks, "hour DateTime, host String, program String, labels Array(String), path String, peak AggregateFunction(max, Int64)",
		"AggregatingMergeTree PARTITION BY toYYYYMM(hour) ORDER BY (hour, path, program, host, labels)"},
}

// Schema returns the statements that make the tables. With a cluster, they are to
// be run on each of its servers, and a host's rows all go to one shard.
func Schema(database, cluster string) []string {
	local := func(name string) string {
		if cluster != "" {
			name += "_local"
		}
		return database + "." + name
	}
	statements := []string{"CREATE DATABASE IF NOT EXISTS " + database}
	create := func(format string, args ...any) { statements = append(statements, fmt.Sprintf(format, args...)) }
	for _, t := range tables {
		create("CREATE TABLE IF NOT EXISTS %s (\n  %s\n) ENGINE = %s", local(t.name), t.columns, t.engine)
	}
	for _, view := range [][3]string{{Dumps, "'' AS path", "footprint"}, {Ledger, "path", "bytes"}} {
		create("CREATE MATERIALIZED VIEW IF NOT EXISTS %s.%s_to_peaks TO %s AS\n"+
			"  SELECT toDateTime(intDiv(toUInt32(time), 3600) * 3600) AS hour, host, program, labels, %s, maxState(%s) AS peak\n"+
			"  FROM %s GROUP BY hour, host, program, labels, path",
			database, view[0], local(Peaks), view[1], view[2], local(view[0]))
	}
	for _, t := range tables {
		if cluster != "" {
			create("CREATE TABLE IF NOT EXISTS %s.%s AS %s\n  ENGINE = Distributed(%s, %[1]s, %[2]s_local, cityHash64(host))",
				database, t.name, local(t.name), Quote(cluster))
		}
	}
	return statements
}

// CreateTables makes those of a single server, as far as they are missing.
func (c *Client) CreateTables(ctx context.Context) error {
	for _, statement := range Schema(c.Database, "") {
		if err := c.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%w (in %s; `memcensus fleet schema` prints it for an administrator)", err,
				strings.Join(strings.Fields(statement)[:6], " "))
		}
	}
	return nil
}
