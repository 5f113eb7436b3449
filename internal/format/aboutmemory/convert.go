package aboutmemory

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// maxFrames keeps a stack's path within maxDepth, with its root and a leaf.
const maxFrames = 200

// HasPlainTrees reports whether a process has nodes that a memory report can hold as they are.
func HasPlainTrees(process *model.ProcessSample) bool {
	return slices.ContainsFunc(process.Nodes, func(n model.Node) bool { return n.Kind != "" })
}

// Convert describes the processes of a dump as Firefox would. One that Firefox
// reported on keeps its trees; for any other, explicit is its ledger.
func Convert(recording *model.Recording, dump *model.Dump) []Process {
	analyzed := ledger.Analyze(dump)
	var processes []Process
	taken := map[string]bool{}
	for i := range dump.Processes {
		process, proc := &dump.Processes[i], recording.Proc(dump.Processes[i].Proc)
		converted := Process{Name: proc.Label(), PID: proc.PID}
		if pidInName.MatchString(proc.Name) {
			converted.Name = proc.Name
		}
		if taken[converted.Name] {
			converted.Name += fmt.Sprintf(" #%d", proc.ID)
		}
		taken[converted.Name] = true

		if HasPlainTrees(process) {
			converted.Nodes = slices.DeleteFunc(slices.Clone(process.Nodes), func(n model.Node) bool { return n.Kind == "" })
		}
		// Android's plain trees are all views, and so need the ledger beside them.
		share := analyzed.Footprint.Shares[i].Bytes()
		if own, _ := converted.standIn(); len(converted.Nodes) == 0 || share.IsKnown() && !own.IsKnown() {
			converted.addExplicit(analyzed, i)
			converted.addValue(resident, process.RSS, "Resident set size.")
			converted.addValue(residentUnique, process.PrivateClean.Plus(process.PrivateDirty),
				"Resident memory that no other process maps.")
		}
		if own, _ := converted.standIn(); !process.StandIn.IsKnown() || own != process.StandIn {
			converted.addValue(exportedFootprint, share, "The process's share of the footprint, as memcensus counts it.")
		}
		converted.addProfiles(process.Profiles)
		processes = append(processes, converted)
	}
	return processes
}

func (p *Process) addValue(path string, bytes model.Amount, description string) {
	p.Nodes = append(p.Nodes, model.Node{Path: path, Size: bytes, Kind: model.KindOther, View: true, Description: description})
}

// addExplicit adds the ledger of a process as the tree explicit. It falls back on
// the providers' claims where the footprint is unknown.
func (p *Process) addExplicit(analyzed *ledger.AnalyzedDump, i int) {
	rows := analyzed.Rows(i)
	if first, end := analyzed.Graph.Of(analyzed.Dump.Processes[i].Proc); !analyzed.Footprint.Shares[i].Known {
		for _, node := range analyzed.Graph.Nodes[first:end] {
			if node.Leaf && node.Size.IsKnown() {
				rows = append(rows, ledger.Row{Path: node.Path, Bytes: int64(math.Round(min(node.Effective, largestProcess)))})
			}
		}
	}
	var onHeap int64
	for _, row := range rows {
		node := model.Node{Path: Explicit + "/" + row.Path, Size: model.Known(row.Bytes), Kind: model.KindNonHeap}
		if model.Under(row.Path, model.CategoryMalloc) || model.Under(node.Path, Unclassified) {
			node.Kind, onHeap = model.KindHeap, onHeap+row.Bytes
		}
		p.Nodes = append(p.Nodes, node)
	}
	if len(rows) > 0 {
		// With this value about:memory adds nothing to explicit, and gives no warning.
		p.addValue(HeapAllocated, model.Known(onHeap), "The sum of explicit/malloc.")
	}
}

// addProfiles adds a tree of live bytes by stack for each heap.
func (p *Process) addProfiles(profiles []model.Profile) {
	for _, profile := range profiles {
		for i := range profile.Samples {
			sample := &profile.Samples[i]
			if sample.LiveBytes() == 0 {
				continue
			}
			frames := sample.Stack.Names()
			if len(frames) == 0 {
				frames = []string{"(no stack)"}
			}
			elements := append([]string{profile.Heap + "-stacks"}, frames[:min(len(frames), maxFrames)]...)
			for i, element := range elements {
				elements[i] = strings.ReplaceAll(element, "/", `\`) // shown as a slash
			}
			p.addValue(strings.Join(elements, "/"), model.Known(sample.LiveBytes()), "Live bytes that this stack allocated.")
		}
	}
}
