package perfetto

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

const kibibyte = 1 << 10

// details has the levels in the order of the schema, which is the reverse of ours.
var details = []model.Detail{model.Detailed, model.Light, model.Background}

func decodeSnapshot(m message, dump *trace.Dump) {
	for m.next() {
		switch {
		case m.field == snapshotDetail && m.value < uint64(len(details)):
			dump.Detail = details[m.value]
		case m.field == snapshotProcesses:
			decodeGraph(parse(m.bytes(), new(bool)), dump)
		}
	}
}

// tracingPath is the field that names the one node which the totals depend on.
var tracingPath = protowire.AppendString(protowire.AppendTag(nil, nodePath, protowire.BytesType), model.TracingRoot)

func decodeGraph(m message, dump *trace.Dump) {
	var pid, nodes, edges int
	for counting := m; counting.next(); {
		switch counting.field {
		case graphPID:
			pid = counting.pid()
		case graphNodes:
			nodes++
		case graphEdges:
			edges++
		}
	}
	process := dump.Process(pid)
	process.Answered = true
	if dump.Outline && !bytes.Contains(m.data, tracingPath) {
		process.Nodes = append(process.Nodes, make([]model.Node, min(nodes, 1))...)
		return
	}
	if max(len(process.Nodes)+nodes, len(process.Edges)+edges) > trace.MaxRows {
		process.Flag(trace.TooManyRows)
		return
	}
	process.Nodes, process.Edges = slices.Grow(process.Nodes, nodes), slices.Grow(process.Edges, edges)
	var entries []model.Entry
	for m.next() {
		switch m.field {
		case graphNodes:
			var node model.Node
			node, entries = decodeNode(m.inner(), entries[:0], dump)
			process.Nodes = append(process.Nodes, node)
			if len(entries) == trace.MaxEntries {
				process.Flag(trace.FullNode)
			}
		case graphEdges:
			process.Edges = append(process.Edges, decodeEdge(m.inner()))
		}
	}
	if *m.damaged {
		process.Flag(trace.DamagedRecord)
	}
}

// decodeNode gathers the entries in scratch, and returns that for the next node.
func decodeNode(m message, scratch []model.Entry, dump *trace.Dump) (node model.Node, _ []model.Entry) {
	for m.next() {
		switch m.field {
		case nodeID:
			node.ID = m.value
		case nodePath:
			node.Path = m.text()
		case nodeWeak:
			node.Weak = m.value != 0
		case nodeSize:
			node.Size = model.Known(int64(m.value))
		case nodeEntries:
			if entry := decodeEntry(m.inner(), dump); trace.KeepsEntry(&node, entry) && len(scratch) < trace.MaxEntries {
				scratch = append(scratch, entry)
			}
		}
	}
	dump.SetEntries(&node, scratch)
	return node, scratch
}

func decodeEntry(m message, dump *trace.Dump) (entry model.Entry) {
	for m.next() {
		switch {
		case m.field == entryName:
			entry.Name = dump.Name(m.bytes())
		case m.field == entryUnits && m.value == unitsBytes:
			entry.Unit = model.UnitBytes
		case m.field == entryUnits && m.value == unitsCount:
			entry.Unit = model.UnitObjects
		case m.field == entryNumber:
			entry.Number = int64(m.value)
		case m.field == entryText:
			entry.Text, entry.IsText = m.text(), true
		}
	}
	return entry
}

func decodeEdge(m message) (edge model.Edge) {
	for m.next() {
		switch m.field {
		case edgeSource:
			edge.Source = m.value
		case edgeTarget:
			edge.Target = m.value
		case edgeImportance:
			edge.Importance = int32(m.value)
		case edgeOverridable:
			edge.Overridable = m.value != 0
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

func decodeStats(stats message, dump *trace.Dump) {
	for stats.next() {
		if stats.field != statsProcesses {
			continue
		}
		m := stats.inner()
		process := dump.Process(int(int32(m.number(statPID))))
		for m.next() {
			if m.field == statPrivateFootprint {
				process.PrivateFootprint = model.Known(process.Bytes(m.value, kibibyte))
			}
			for _, counter := range statCounters {
				if counter.field == m.field {
					*counter.of(&process.Counters) = model.Known(process.Bytes(m.value, kibibyte))
				}
			}
		}
	}
}
