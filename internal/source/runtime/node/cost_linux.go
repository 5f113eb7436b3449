package node

import (
	"context"
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/runtime/node/v8scan"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/units"
)

// What V8 takes from malloc for a snapshot. Its hash tables double as they fill, and these
// are the sizes for just after that. docs/benchmarks.md has the measurements.
const (
	baseBytes      = 24 << 20
	objectBytes    = 260
	referenceBytes = 36
	// nameBytes is for each name that V8 formats, in a buffer of 1 KiB that it does not shrink.
	nameBytes = 1300
	// namesPerWeakEntry are formatted for each entry of a WeakMap, beside its indexes.
	namesPerWeakEntry = 3
	// pendingBytes is the most that the file's pieces hold before V8 collects them.
	pendingBytes = 96 << 20
	// worstBytesPerWord is for a heap of nothing but weak tables, whose entries take two words.
	worstBytesPerWord = nameBytes + namesPerWeakEntry*nameBytes/2 + objectBytes
	// threadBytes is for the stack of the inspector's thread.
	threadBytes = 16 << 20
	// promotedBytes is the most that a collection copies out of the young generation.
	promotedBytes = 64 << 20
)

// What the file holds for each of these.
const (
	fileObjectBytes    = 40
	fileReferenceBytes = 16
	fileNameBytes      = 40
	fileTextFactor     = 3 // an escaped character takes six bytes
)

// Estimate implements source.Estimator.
func (p *process) Estimate(ctx context.Context, path string) (headroom.Cost, error) {
	proc := p.Info()
	maps, err := procfs.ReadMapsWithSizes(proc.PID)
	if err != nil {
		return headroom.Cost{}, fmt.Errorf("its mappings cannot be read (%w)", err)
	}
	var heap []model.Mapping
	var size, swapped int64
	for i := range maps {
		if m := &maps[i]; isV8(m) && m.Perms&model.PermRead != 0 && m.RSS+m.Swap > 0 {
			heap, size, swapped = append(heap, *m), size+m.RSS+m.Swap, swapped+m.Swap
		}
	}
	if len(heap) == 0 { // it is starting, or too old to mark its pages
		size = procfs.ParseStatus(procfs.Text(proc.PID, "status")).RSSAnon.OrZero()
	}
	cost := headroom.Cost{Resident: min(size/2, promotedBytes), Cause: "its heap of " + units.Bytes(size)}
	if path != "" {
		counts, err := v8scan.Scan(ctx, p.Process, maps, heap)
		switch {
		case ctx.Err() != nil:
			return cost, ctx.Err()
		case err != nil:
			cost = worstCost(size, err)
		default:
			cost = snapshotCost(counts)
		}
	}
	cost.Data = cost.Resident + threadBytes
	cost.AddressSpace = cost.Data + headroom.ArenaBytes*int64(procfs.StatOf(proc.PID).ThreadCount+1)
	cost.Resident += swapped
	return cost, nil
}

func snapshotCost(c v8scan.Counts) headroom.Cost {
	names := c.Indexes + namesPerWeakEntry*c.WeakEntries + c.Functions
	graph := objectBytes*c.Objects + referenceBytes*c.References
	cost := headroom.Cost{
		File: fileObjectBytes*c.Objects + fileReferenceBytes*c.References + fileNameBytes*names +
			fileTextFactor*c.Text,
		Cause: fmt.Sprintf("its %s objects", units.Count(c.Objects)),
	}
	switch {
	case namesPerWeakEntry*c.WeakEntries*nameBytes > graph:
		cost.Cause = fmt.Sprintf("its %s entries in WeakMaps", units.Count(c.WeakEntries))
	case c.Indexes*nameBytes > graph:
		cost.Cause = fmt.Sprintf("its longest array or table, of about %s references", units.Count(c.Indexes))
	}
	cost.Kept = baseBytes + graph + nameBytes*names + c.Text
	cost.Resident = cost.Kept + min(cost.File, pendingBytes)
	return cost
}

// worstCost returns a cost that no heap of a size exceeds.
func worstCost(size int64, why error) headroom.Cost {
	const fileBytesPerWord = 256
	words := size / wordBytes
	return headroom.Cost{
		Resident: baseBytes + pendingBytes + worstBytesPerWord*words, Kept: worstBytesPerWord * words,
		File:  fileBytesPerWord * words,
		Cause: fmt.Sprintf("its heap of %s, at worst (%v)", units.Bytes(size), why),
	}
}

// Unaffected implements source.Estimator. A snapshot is built in malloc's memory, while
// workers go on allocating in V8's.
func (p *process) Unaffected() int64 {
	maps, _ := procfs.ReadMapsWithSizes(p.Info().PID)
	found := findPages(maps)
	return found.heap + found.code
}

// FreePath implements source.Estimator.
func (*process) FreePath() string { return model.MallocFree }
