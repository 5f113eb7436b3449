package perfetto

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/protowalk"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

const kibibyte = 1 << 10

// details has the levels in the order of the schema, which is the reverse of ours.
var details = []model.Detail{model.Detailed, model.Light, model.Background}

func decodeSnapshot(m protowalk.Message, dump *trace.Dump) {
	for m.Next() {
		switch {
		case m.Field == snapshotDetail && m.Value < uint64(len(details)):
			dump.Detail = details[m.Value]
		case m.Field == snapshotProcesses:
			decodeGraph(protowalk.Parse(m.Bytes(), new(bool)), dump)
		}
	}
}

// tracingPath is the field that names the one node which the totals depend on.
var tracingPath = protowire.AppendString(protowire.AppendTag(nil, nodePath, protowire.BytesType), model.TracingRoot)

func decodeGraph(m protowalk.Message, dump *trace.Dump) {
	var pid, nodes, edges int
	var dialect []byte
	for counting := m; counting.Next(); {
		switch counting.Field {
		case graphPID:
			pid = counting.Int32()
		case graphNodes:
			nodes++
		case graphEdges:
			edges++
		case graphDialect:
			dialect = counting.Bytes()
		}
	}
	process := dump.Process(pid)
	process.Answered, process.HasDialect = true, dialect != nil
	// An export has no kinds of node, so this is the one other dialect that it can be read in.
	if model.Dialect(dialect) == model.DialectTotals {
		process.Dialect, process.Heaps = model.DialectTotals, wellknown.ChromiumHeaps
	}
	if dump.Outline && !bytes.Contains(m.Data, tracingPath) {
		process.Nodes = append(process.Nodes, make([]model.Node, min(nodes, 1))...)
		return
	}
	if max(len(process.Nodes)+nodes, len(process.Edges)+edges) > trace.MaxRows {
		process.Flag(trace.TooManyRows)
		return
	}
	process.Nodes, process.Edges = slices.Grow(process.Nodes, nodes), slices.Grow(process.Edges, edges)
	var entries []model.Entry
	for m.Next() {
		switch m.Field {
		case graphNodes:
			var node model.Node
			node, entries = decodeNode(m.Inner(), entries[:0], dump)
			process.Nodes = append(process.Nodes, node)
			if len(entries) == trace.MaxEntries {
				process.Flag(trace.FullNode)
			}
		case graphEdges:
			process.Edges = append(process.Edges, decodeEdge(m.Inner()))
		}
	}
	if *m.Damaged {
		process.Flag(trace.DamagedRecord)
	}
}

// decodeNode reads a MemoryNode. It gathers the entries in scratch, and returns that for the next node.
func decodeNode(m protowalk.Message, scratch []model.Entry, dump *trace.Dump) (node model.Node, _ []model.Entry) {
	for m.Next() {
		switch m.Field {
		case nodeID:
			node.ID = m.Value
		case nodePath:
			node.Path = m.Text()
		case nodeWeak:
			node.Weak = m.Value != 0
		case nodeSize:
			node.Size = model.Known(int64(m.Value))
		case nodeEntries:
			if entry := decodeEntry(m.Inner(), dump); trace.KeepsEntry(&node, entry) && len(scratch) < trace.MaxEntries {
				scratch = append(scratch, entry)
			}
		}
	}
	dump.SetEntries(&node, scratch)
	return node, scratch
}

func decodeEntry(m protowalk.Message, dump *trace.Dump) (entry model.Entry) {
	for m.Next() {
		switch {
		case m.Field == entryName:
			entry.Name = dump.Name(m.Bytes())
		case m.Field == entryUnits && m.Value == unitsBytes:
			entry.Unit = model.UnitBytes
		case m.Field == entryUnits && m.Value == unitsCount:
			entry.Unit = model.UnitObjects
		case m.Field == entryNumber:
			entry.Number = int64(m.Value)
		case m.Field == entryText:
			entry.Text, entry.IsText = m.Text(), true
		}
	}
	return entry
}

func decodeEdge(m protowalk.Message) (edge model.Edge) {
	for m.Next() {
		switch m.Field {
		case edgeSource:
			edge.Source = m.Value
		case edgeTarget:
			edge.Target = m.Value
		case edgeImportance:
			edge.Importance = int32(m.Value)
		case edgeOverridable:
			edge.Overridable = m.Value != 0
		}
	}
	return edge
}

// statCounters lists the fields of ProcessStats.Process, which are in KiB.
var statCounters = []struct {
	field protowire.Number
	of    func(*model.Counters) *model.Amount
}{
	{3, func(c *model.Counters) *model.Amount { return &c.RSS }},
	{4, func(c *model.Counters) *model.Amount { return &c.RSSAnon }},
	{5, func(c *model.Counters) *model.Amount { return &c.RSSFile }},
	{6, func(c *model.Counters) *model.Amount { return &c.RSSShmem }},
	{7, func(c *model.Counters) *model.Amount { return &c.Swap }},
	{8, func(c *model.Counters) *model.Amount { return &c.Locked }},
	{statChromePeak, func(c *model.Counters) *model.Amount { return &c.PeakRSS }},
	{17, func(c *model.Counters) *model.Amount { return &c.PSS }},
	{18, func(c *model.Counters) *model.Amount { return &c.PSSAnon }},
	{19, func(c *model.Counters) *model.Amount { return &c.PSSFile }},
	{20, func(c *model.Counters) *model.Amount { return &c.PSSShmem }},
	{23, func(c *model.Counters) *model.Amount { return &c.SwapPSS }},
}

func decodeStats(stats protowalk.Message, dump *trace.Dump) {
	for stats.NextOf(statsProcesses) {
		m := stats.Inner()
		process := dump.Process(m.Int32Of(statPID))
		for m.Next() {
			if m.Field == statPrivateFootprint {
				process.PrivateFootprint = model.Known(process.Bytes(m.Value, kibibyte))
			}
			for _, counter := range statCounters {
				if counter.field == m.Field {
					*counter.of(&process.Counters) = model.Known(process.Bytes(m.Value, kibibyte))
				}
			}
		}
	}
}
