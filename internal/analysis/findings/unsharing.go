package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// A process is reported once it has copied leastCopiedBytes, and one part in leastCopiedPart of what it shared.
const (
	leastCopiedBytes = 4 << 20
	leastCopiedPart  = 10
)

// sharing is a process's state at its fork, or when we first saw it.
type sharing struct {
	shared, anonymous, faultCount int64
}

// unsharing is the visitor that finds processes that wrote to pages which a fork had left
// shared, so that the kernel copied them. RSS does not show that: the sign is that
// private memory rises while the amount of anonymous memory does not.
type unsharing struct {
	recording *model.Recording
	// previous and current hold the processes of the last two dumps.
	previous, current map[model.ProcessID]*model.ProcessSample
	baselines         map[model.ProcessID]baseline
	worst             map[model.ProcessID]Finding
	// types has the last count of each process's objects, where there is one.
	types map[model.ProcessID]map[string]typeSize
	// worstGroup is the one that gained the most, of those with a child that is named.
	worstGroup siblingGroup
}

func newUnsharing(recording *model.Recording) *unsharing {
	return &unsharing{
		recording: recording, baselines: map[model.ProcessID]baseline{}, worst: map[model.ProcessID]Finding{},
		types: map[model.ProcessID]map[string]typeSize{},
	}
}

func (u *unsharing) dumps() []int {
	for _, proc := range u.recording.Procs {
		if proc.Forked {
			fits := func(t *model.Totals) bool { return t.Detail > model.Background && t.Settled }
			return sampleDumps(u.recording, fits)
		}
	}
	return nil
}

func (u *unsharing) findings() []Finding {
	all := slices.Collect(maps.Values(u.worst))
	for i := range all {
		proc := u.recording.Proc(all[i].Proc)
		if copies := copiedTypes(u.types[proc.ID], u.types[proc.Parent]); proc.Forked && len(copies) > 0 {
			all[i].Text += "; the copied pages hold " + describeTypes(copies, typeChange.describeBytes)
		}
	}
	return all
}

// noteTypes keeps the last count of a process's objects.
func (u *unsharing) noteTypes(heaps model.Heaps, process *model.ProcessSample) {
	for i := range heaps {
		if !heaps[i].HasCycleCollector() {
			continue
		}
		if types := typesOf(&heaps[i], process); types != nil {
			u.types[process.Proc] = types
		}
	}
}

// summary is empty unless several children of one parent are involved.
func (u *unsharing) summary() string {
	if u.worstGroup.childCount < 2 {
		return ""
	}
	return u.worstGroup.describe(u.recording)
}

// baseline is the state of a forked process and of its parent, at the fork or when
// we first saw them.
type baseline struct{ child, parent sharing }

func (u *unsharing) see(n int, dump *model.Dump) {
	u.previous, u.current = u.current, map[model.ProcessID]*model.ProcessSample{}
	for i := range dump.Processes {
		if process := &dump.Processes[i]; process.PSSAnon.IsKnown() {
			u.current[process.Proc] = process
			u.noteTypes(dump.HeapsOf(process), process)
		}
	}
	relatives := countRelatives(u.recording, dump)
	groups := map[model.ProcessID]*siblingGroup{}
	var named []*siblingGroup
	for _, id := range slices.Sorted(maps.Keys(u.current)) {
		// With the rest of its fork group gone, a process has everything to itself
		// without having copied anything.
		proc := u.recording.Proc(id)
		if !proc.Forked || relatives[proc.StartStack] < 2 && !proc.Root {
			continue
		}
		if groups[proc.Parent] == nil {
			groups[proc.Parent] = &siblingGroup{}
		}
		finding, ok := u.judge(proc, groups[proc.Parent])
		if ok && finding.Proc == id && u.current[proc.Parent] != nil {
			named = append(named, groups[proc.Parent])
		}
		if ok && finding.Bytes.OrZero() > u.worst[finding.Proc].Bytes.OrZero() {
			finding.Kind, finding.Time, finding.Dump = Unsharing, dump.Time, model.Known(int64(n))
			u.worst[finding.Proc] = finding
		}
	}
	for _, group := range named {
		if group.gained() > u.worstGroup.gained() {
			u.worstGroup = *group
		}
	}
}

// judge says who is behind the pages that a child no longer shares. Each copy takes
// a fault, in the process that writes.
func (u *unsharing) judge(proc *model.ProcessInfo, siblings *siblingGroup) (Finding, bool) {
	child, parent := u.current[proc.ID], u.current[proc.Parent]
	before, seen := u.baselines[proc.ID]
	if !seen {
		before.child = firstSharing(proc, child)
		if earlier := cmp.Or(u.previous[proc.Parent], parent); earlier != nil {
			before.parent = sharing{anonymous: earlier.Anonymous.OrZero(), faultCount: earlier.FaultCount.OrZero()}
		}
		u.baselines[proc.ID] = before
	}
	lost, fresh := unsharedSince(before.child, child)
	byChild, byParent := min(lost, u.faulted(before.child, child)), int64(0)
	if parent != nil {
		_, private, _ := anonymousMemory(parent)
		byParent = min(lost, private, u.faulted(before.parent, parent))
	}
	siblings.add(proc, max(0, byChild), fresh)

	least := max(leastCopiedBytes, before.child.shared/leastCopiedPart)
	shared, parentLabel := units.Bytes(before.child.shared), u.recording.Proc(proc.Parent).Label()
	switch {
	case byChild >= least:
		text := fmt.Sprintf("%s copied %s of the %s that it inherited", proc.Label(), units.Bytes(byChild), shared)
		if byParent > byChild/2 {
			text = fmt.Sprintf("%s no longer shares %s of the %s that it inherited; both it and %s have been writing",
				proc.Label(), units.Bytes(byChild), shared, parentLabel)
		} else if fresh >= leastCopiedBytes {
			text += ", and allocated " + units.Bytes(fresh) + " more"
		}
		return Finding{Proc: proc.ID, Bytes: model.Known(byChild), Text: text}, true
	case byParent >= least:
		text := fmt.Sprintf("%s copied %s of the %s that it shared with its child %s",
			parentLabel, units.Bytes(byParent), shared, proc.Label())
		return Finding{Proc: proc.Parent, Bytes: model.Known(byParent), Text: text}, true
	}
	return Finding{}, false
}

// faulted returns the bytes of a process's faults that its growth does not explain.
func (u *unsharing) faulted(before sharing, process *model.ProcessSample) int64 {
	growth := max(0, process.Anonymous.OrZero()-before.anonymous-process.AnonHuge.OrZero())
	return (process.FaultCount.OrZero()-before.faultCount)*u.recording.Info.PageSize - growth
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

func firstSharing(proc *model.ProcessInfo, process *model.ProcessSample) sharing {
	if inherited, known := proc.Inherited.Get(); known {
		return sharing{shared: inherited, anonymous: inherited}
	}
	anonymous, _, mostPrivate := anonymousMemory(process)
	return sharing{shared: anonymous - mostPrivate, anonymous: anonymous, faultCount: process.FaultCount.OrZero()}
}

// anonymousMemory returns all of it, and bounds for its private part. They are
// exact if the mappings are there; the rollup alone mixes in the dirty pages of
// files and shared memory.
func anonymousMemory(process *model.ProcessSample) (all, leastPrivate, mostPrivate int64) {
	for i := range process.Maps {
		all += process.Maps[i].Anonymous
		leastPrivate += process.Maps[i].PrivateAnonymous()
	}
	total := process.Anonymous.OrZero()
	const missingPart = 100 // the mappings are whole if they lack less than one part in so many
	if all > total-total/missingPart {
		return all, leastPrivate, leastPrivate
	}
	otherDirty := max(process.PSSShmem.OrZero(), process.PSSDirty.OrZero()-process.PSSAnon.OrZero())
	return total, max(0, process.PrivateDirty.OrZero()-otherDirty), min(process.PrivateDirty.OrZero(), total)
}

func unsharedSince(before sharing, process *model.ProcessSample) (unshared, fresh int64) {
	anonymous, private, _ := anonymousMemory(process)
	noLongerShared := before.shared - (anonymous - private)
	newlyPrivate := private - (before.anonymous - before.shared)
	return min(noLongerShared, newlyPrivate), max(0, anonymous-before.anonymous)
}
