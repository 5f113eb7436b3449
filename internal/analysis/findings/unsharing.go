package findings

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// A process is named once it has copied this much, and this part of what it shared.
const (
	leastCopiedBytes = 4 << 20
	leastCopiedPart  = 10
)

// sharing is a process's state at its fork, or when we first saw it.
type sharing struct {
	shared, anonymous, faultCount int64
}

// findUnsharing names forked processes that wrote to pages which they had
// inherited, so that the kernel copied them. RSS does not show that: the sign is
// that private memory rises while the amount of anonymous memory does not.
func findUnsharing(recording *model.Recording) ([]Finding, error) {
	anyForked := false
	for _, proc := range recording.Procs {
		anyForked = anyForked || proc.Forked
	}
	if !anyForked {
		return nil, nil
	}
	baselines := map[model.ProcID]sharing{}
	worst := map[model.ProcID]Finding{}
	for _, n := range sampleDumps(recording, func(t *model.Totals) bool { return t.Detail > model.Background && t.Settled }) {
		dump, err := recording.Load(n)
		if err != nil {
			return nil, err
		}
		relatives := countRelatives(recording, dump)
		for i := range dump.Processes {
			process := &dump.Processes[i]
			proc := recording.Proc(process.Proc)
			if !proc.Forked || !process.PSSAnon.IsKnown() {
				continue
			}
			before, seen := baselines[proc.ID]
			if !seen {
				before = firstSharing(proc, process)
				baselines[proc.ID] = before
			}
			// With the rest of its family gone, a process has everything to itself
			// without having copied anything.
			alone := relatives[proc.StartStack] < 2 && !proc.Root
			copied, fresh := copiedSince(before, process, recording.Info.PageSize)
			if alone || copied < max(leastCopiedBytes, before.shared/leastCopiedPart) || copied <= worst[proc.ID].Bytes.OrZero() {
				continue
			}
			text := fmt.Sprintf("%s copied %s of the %s that it inherited, by writing to it", proc.Label(), units.Bytes(copied), units.Bytes(before.shared))
			if fresh >= leastCopiedBytes {
				text += ", and allocated " + units.Bytes(fresh) + " more"
			}
			worst[proc.ID] = Finding{Kind: Unsharing, Proc: proc.ID, Time: dump.Time, Dump: model.Known(int64(n)), Bytes: model.Known(copied), Text: text}
		}
	}
	var found []Finding
	for _, finding := range worst {
		found = append(found, finding)
	}
	return found, nil
}

// countRelatives counts processes by the stack address that fork hands down.
func countRelatives(recording *model.Recording, dump *model.Dump) map[uint64]int {
	counts := map[uint64]int{}
	for i := range dump.Processes {
		if !dump.Processes[i].Gone {
			counts[recording.Proc(dump.Processes[i].Proc).StartStack]++
		}
	}
	return counts
}

func firstSharing(proc *model.Proc, process *model.Process) sharing {
	if inherited, known := proc.Inherited.Get(); known {
		return sharing{shared: inherited, anonymous: inherited}
	}
	anonymous, _, mostPrivate := anonymousMemory(process)
	return sharing{shared: anonymous - mostPrivate, anonymous: anonymous, faultCount: process.FaultCount.OrZero()}
}

// anonymousMemory returns all of it, and bounds for its private part. They are
// exact if the mappings are there; the rollup alone mixes in the dirty pages of
// files and shared memory.
func anonymousMemory(process *model.Process) (all, leastPrivate, mostPrivate int64) {
	for i := range process.Maps {
		all += process.Maps[i].Anonymous
		leastPrivate += process.Maps[i].PrivateAnonymous()
	}
	total := process.Anonymous.OrZero()
	if all > total-total/100 {
		return all, leastPrivate, leastPrivate
	}
	otherDirty := max(process.PSSShmem.OrZero(), process.PSSDirty.OrZero()-process.PSSAnon.OrZero())
	return total, max(0, process.PrivateDirty.OrZero()-otherDirty), min(process.PrivateDirty.OrZero(), total)
}

func copiedSince(before sharing, process *model.Process, pageSize int64) (copied, fresh int64) {
	anonymous, private, _ := anonymousMemory(process)
	growth := max(0, anonymous-before.anonymous)
	noLongerShared := before.shared - (anonymous - private)
	newlyPrivate := private - (before.anonymous - before.shared)
	// Each copy takes a fault. A page that became private because the others let go
	// of it takes none.
	faulted := (process.FaultCount.OrZero()-before.faultCount)*pageSize - max(0, growth-process.AnonHuge.OrZero())
	return min(noLongerShared, newlyPrivate, faulted), growth
}
