package perfetto

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

func (w *Writer) writeStats(at time.Duration, pid int, measured *model.Counters) {
	counters := *measured
	if borne, known := counters.BorneByOthers.Get(); known {
		counters.PSSAnon = counters.PSSAnon.Or(counters.RSSAnon.Plus(model.Known(-borne)))
	}
	w.payload(at, packetProcessStats, func() {
		w.message(statsProcesses, func() {
			w.number(statPID, uint64(pid))
			for _, counter := range statCounters {
				if bytes, known := counter.of(&counters).Get(); known {
					w.kibibytes(counter.field, bytes)
				}
			}
			if anonymous, known := counters.RSSAnon.Get(); known {
				w.kibibytes(statPrivateFootprint, anonymous+counters.Swap.OrZero())
			}
		})
	})
}

func (w *Writer) writeMaps(at time.Duration, pid int, maps []model.Mapping) {
	if len(maps) == 0 {
		return
	}
	w.payload(at, packetSmaps, func() {
		w.number(smapsPID, uint64(pid))
		for i := range maps {
			w.message(smapsEntries, func() { w.region(&maps[i]) })
		}
	})
}

func (w *Writer) region(m *model.Mapping) {
	// Perfetto reads the one, and Chromium's tools the other.
	w.text(regionPath, m.Path)
	w.text(regionFileName, m.Path)
	w.text(regionDebugID, m.BuildID)
	w.number(regionStart, m.Start)
	w.number(regionSize, m.Size/kibibyte)
	protection := uint64(m.Perms &^ model.PermShared)
	if m.Perms&model.PermShared != 0 {
		protection |= trace.MayShare
	}
	w.number(regionProtection, protection)
	w.kibibytes(regionPSS, m.PSS)
	w.kibibytes(regionPrivateDirty, m.PrivateDirty)
	w.kibibytes(regionPrivateClean, m.PrivateClean)
	w.kibibytes(regionSharedDirty, m.SharedDirty)
	w.kibibytes(regionSharedClean, m.SharedClean)
	w.kibibytes(regionSwap, m.Swap)
}

// writeSnapshot writes the graph as it is resolved, since Perfetto's importer does
// not remove weak nodes, lend from global ones, sum entries or notice cycles.
func (w *Writer) writeSnapshot(at time.Duration, detail model.Detail, processes []model.ProcessSample) {
	graph := ownership.Resolve(processes)
	write := func(fill func()) {
		w.payload(at, packetSnapshot, func() {
			w.number(snapshotID, w.dumps)
			w.number(snapshotDetail, uint64(slices.Index(details, min(detail, model.Detailed))))
			fill()
		})
	}
	if len(processes) == 0 {
		write(func() {})
	}
	for i := range processes {
		write(func() {
			w.message(snapshotProcesses, func() {
				w.number(graphPID, uint64(w.pid(processes[i].Proc)))
				w.anyText(graphDialect, string(processes[i].Dialect))
				if i == 0 {
					w.forest(graph, 0)
				}
				w.forest(graph, processes[i].Proc)
			})
		})
	}
}

// forest writes the nodes of one process, or the global ones. A node's id is its place in the graph.
func (w *Writer) forest(graph *ownership.Graph, proc model.ProcessID) {
	first, end := graph.Of(proc)
	for n := first; n < end; n++ {
		node := &graph.Nodes[n]
		if node.Reported == nil && strings.HasSuffix(node.Path, "/"+ownership.Unspecified) {
			continue
		}
		w.message(graphNodes, func() {
			w.number(nodeID, uint64(n)+1)
			w.node(node)
		})
		if node.Owns != ownership.None {
			w.message(graphEdges, func() {
				w.number(edgeSource, uint64(n)+1)
				w.number(edgeTarget, uint64(node.Owns)+1)
				w.number(edgeImportance, uint64(uint32(node.Importance)))
			})
		}
	}
}

func (w *Writer) node(node *ownership.Node) {
	w.text(nodePath, node.Path)
	switch size, known := node.Size.Get(); {
	case !known:
	// Perfetto adds up all sizes, and has no negative ones.
	case node.View || size < 0:
		w.entry(model.Entry{Name: "amount", Text: fmt.Sprint(size, " ", cmp.Or(node.Unit, model.UnitBytes)), IsText: true})
	// The shared footprint divides the size that a segment was reported with.
	case node.Proc == 0 && node.Reported != nil:
		size, known = node.Reported.Size.Get()
		if known {
			w.number(nodeSize, uint64(size))
		}
	default:
		w.number(nodeSize, uint64(size))
	}
	for _, entry := range node.Entries {
		w.entry(entry)
	}
}

func (w *Writer) entry(entry model.Entry) {
	w.message(nodeEntries, func() {
		w.text(entryName, entry.Name)
		switch entry.Unit {
		case model.UnitBytes:
			w.number(entryUnits, unitsBytes)
		case model.UnitObjects, model.UnitCount:
			w.number(entryUnits, unitsCount)
		}
		if entry.IsText {
			w.anyText(entryText, entry.Text)
		} else {
			w.number(entryNumber, uint64(entry.Number))
		}
	})
}
