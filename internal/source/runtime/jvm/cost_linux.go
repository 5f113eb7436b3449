package jvm

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/units"
)

// What HotSpot takes for a full collection and a dump. test/jvm holds it to these.
const (
	// baseBytes is for the attach listener and the dump's buffers.
	baseBytes = 16 << 20
	// tablesPart of the committed heap is for mark bitmaps and the tables of compaction.
	tablesPart = 20
	// stacksPercent of the heap in use is for mark stacks, and for the headers that are set
	// aside while objects move: 16 bytes for each that has a hash code or a lock.
	stacksPercent = 100
	// filePercent is for the smallest objects, which take 12 bytes with their reference, and 33 in the file.
	filePercent = 280
	// expandedPercent of the heap in use is what the JVM commits after a collection.
	expandedPercent = 170
)

// Estimate implements source.Estimator.
func (v *vm) Estimate(_ context.Context, path string) (headroom.Cost, error) {
	client, err := hotspot.Open(v.target)
	if err != nil {
		return headroom.Cost{}, err
	}
	defer client.Close()
	h, err := examineHeap(v.target)
	if err != nil {
		return headroom.Cost{}, err
	}
	cost := h.collectionCost()
	if path != "" {
		cost.File, cost.Spool = baseBytes+h.used*filePercent/100, filepath.Dir(path)
		if !writesAt(client, path) {
			cost.Spool = procfs.Path(v.target.Info().PID, "root/tmp")
		}
	}
	return cost, nil
}

// heapState is what the cost of a full collection follows from.
type heapState struct {
	used, committed, limit int64
	// movable is what the collector may copy to pages that it has not yet touched.
	movable int64
	// resident is the least that the heap has touched, and swapped what the process has in swap.
	resident, swapped int64
	// touchesAll is true if the JVM touches all that it commits.
	touchesAll bool
}

func examineHeap(process target.Process) (state heapState, err error) {
	pid := process.Info().PID
	maps, err := procfs.ReadMapsWithSizes(pid)
	if err != nil {
		return state, fmt.Errorf("its mappings cannot be read (%w)", err)
	}
	status := procfs.ParseStatus(procfs.Text(pid, "status"))
	private := status.RSSAnon.OrZero() + status.RSSShmem.OrZero() + status.Swap.OrZero()
	state.swapped, state.touchesAll = status.Swap.OrZero(), hotspot.WasGiven(pid, "+AlwaysPreTouch")

	counters, err := hotspot.OpenCounters(process, maps)
	if err != nil {
		// Without counters, all that the process has touched may be objects that move.
		state.used, state.committed, state.limit, state.movable = private, private, 2*private, private
		return state, nil //nolint:nilerr // the bound holds without them
	}
	defer counters.Close()
	h := readHeap(counters.Counters)
	parts, _ := (&vm{target: process}).measure(maps) // if this is unknown, the bounds below are wider
	state.committed, state.limit, state.resident = h.committed, h.limit, parts.heap.Or(model.Known(h.used)).OrZero()
	mostUsed := parts.heap.Or(model.Known(private)).OrZero()
	if !slices.ContainsFunc(h.spaces, func(s space) bool { return s.name == "eden" }) {
		// A concurrent collector may move any object, and updates its counters only as it runs.
		state.used, state.movable = mostUsed, mostUsed
		return state, nil
	}
	// The counters may not show what eden has taken since the last collection.
	state.used = h.used
	var young int64
	for _, s := range h.spaces {
		if s.name == "eden" {
			state.used += s.committed - s.used
		}
		if s.name != "old" {
			young += s.committed
		}
	}
	state.used = min(state.used, mostUsed)
	state.movable = min(young, state.used)
	return state, nil
}

func (h heapState) collectionCost() headroom.Cost {
	expansion := max(0, min(h.limit, h.used*expandedPercent/100)-h.committed)
	touched := h.movable
	if h.touchesAll {
		touched += expansion
	}
	touched = min(touched, max(0, h.limit-h.resident))
	tables, native := (h.committed+expansion)/tablesPart, baseBytes+h.used*stacksPercent/100
	arenas := headroom.ArenaBytes * int64(runtime.NumCPU()+1) // for the collector's threads and the listener
	return headroom.Cost{
		Resident: touched + tables + native + h.swapped, Kept: touched + tables + native,
		Data: max(expansion, touched) + tables + native, AddressSpace: native + arenas,
		Cause: "a full collection of its heap of " + units.Bytes(h.used),
	}
}

// Unaffected implements source.Estimator. The program stands still during a request.
func (*vm) Unaffected() int64 { return 0 }

// FreePath implements source.Estimator.
func (*vm) FreePath() string { return freePath }
