package prose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// These are divisors: a size is mentioned if it is more than 1/divisor of the footprint.
const (
	notableHugePages   = 10
	notableUsedOutside = 100
	// notableMalloc applies to a heap that was not walked in a periodic dump.
	notableMalloc = 4
	// notableShortfall applies to how far the cgroup's usage lies below the footprint.
	notableShortfall = 20
	// notableOverclaim applies to the corrections that are netted into the rows.
	notableOverclaim = 20
)

const (
	// A spike is mentioned if the dump that is shown lies 1/notableSpike below it.
	notableSpike = 10
	// The peak of device memory is mentioned if it lies 1/notableDevicePeak above the dump's.
	notableDevicePeak = 20
	// notableObject is the least size of a tmpfs file or a segment that is mentioned.
	notableObject = 1 << 20
)

// sayUnseenPeak describes the peak if it is a spike well above the dump that is shown.
func (n *Narrative) sayUnseenPeak() {
	if n.Spike == nil || n.At != explain.AtPeak {
		return
	}
	if n.Analyzed == nil || n.Analyzed.Footprint.Total <= n.Spike.Bytes-n.Spike.Bytes/notableSpike {
		culprit := explain.Culprit(n.Recording, *n.Spike)
		n.say("The peak fell between two polls: %s.", explain.DescribeSpike(n.Recording, culprit))
	}
}

// addContext relates the footprint to the values that other tools show.
func (n *Narrative) addContext() {
	measured := n.Analyzed.Footprint
	if why := n.WhyNotLargest(n.Number); why != "" {
		n.say("%s.", strings.ToUpper(why[:1])+why[1:])
	}
	if n.Unshared != "" {
		n.say("%s", n.Unshared)
	}
	if n.Info.KeptFrom > 0 {
		n.say("The first %s of the recording was not kept.", units.Time(n.Info.KeptFrom))
	}
	if n.Info.StandIn != "" {
		n.say("What the footprint needs was not recorded. The size shown is %s.", n.Info.StandIn)
	}
	n.sayDeclaredUsage()
	var rss, swapped, huge, requested int64
	for _, process := range explain.Processes(n.Analyzed) {
		rss += process.Discounted(process.RSS).OrZero()
		swapped += process.Share.Swapped
		requested += process.Share.Requested
		huge += process.AnonHuge.OrZero()
	}
	if swapped > 0 {
		n.say("%s of the footprint is in swap.", units.Bytes(swapped))
	}
	if huge > measured.Total/notableHugePages {
		n.say("%s is in transparent huge pages, which count whole.", units.Bytes(huge))
	}
	if measured.UsedOutside > measured.Total/notableUsedOutside {
		n.say("%s of the shared memory is also used by other processes.", units.Bytes(measured.UsedOutside))
	}
	n.sayExclusive()
	if beside := n.besideFootprint(); len(beside) > 0 {
		n.say("Beside the footprint: %s.", strings.Join(beside, "; "))
	}
	if len(n.Analyzed.Dump.Processes) > 1 && rss > 0 {
		n.say("RSS would add up to %s.", units.Bytes(rss))
	}
	if cgroup := n.Analyzed.Dump.Cgroup; cgroup != nil {
		n.Context = append(n.Context, describeCgroup(cgroup, measured.Total, requested))
	}
	n.sayAllocators()
	n.sayUnwalkedHeaps()
	n.sayUncountedTypes()
}

// sayUncountedTypes says why objects have no types, or only estimates: each reason once, with its processes.
func (n *Narrative) sayUncountedTypes() {
	labels := map[string][]string{}
	for _, process := range explain.Processes(n.Analyzed) {
		for _, heap := range n.Analyzed.Dump.Heaps {
			var ending string
			if why, found := process.Entry(heap.Name, model.NoWalkEntry); found {
				ending = "are not counted by type: " + why.Text
			} else if why := process.WhyInexact(heap.Name); why != "" {
				ending = "are estimates (~): " + why
			}
			if ending != "" && heap.HasCycleCollector() {
				labels[ending] = append(labels[ending], n.Proc(process.Proc).Label())
			}
		}
	}
	for _, ending := range slices.Sorted(maps.Keys(labels))[:min(len(labels), maxReasons)] {
		n.say("The objects of %s %s.", explain.ListSome(labels[ending]), ending)
	}
}

// sayAllocators names the allocators that are not the usual one, and says why a walk of a heap is not exact.
func (n *Narrative) sayAllocators() {
	users, estimated := map[string][]string{}, map[string][]string{}
	for _, process := range explain.Processes(n.Analyzed) {
		label := n.Proc(process.Proc).Label()
		names, found := process.Entry(model.CategoryMalloc, model.AllocatorEntry)
		if found && names.Text != usualAllocator {
			users[names.Text] = append(users[names.Text], label)
		}
		if why, found := process.Entry(model.CategoryMalloc, model.EstimateEntry); found {
			estimated[why.Text] = append(estimated[why.Text], label)
		}
	}
	for _, names := range slices.Sorted(maps.Keys(users))[:min(len(users), maxReasons)] {
		n.say("The malloc of %s is %s.", explain.ListSome(users[names]), strings.Replace(names, ", ", ", beside ", 1))
	}
	for _, why := range slices.Sorted(maps.Keys(estimated))[:min(len(estimated), maxReasons)] {
		n.say("Live and free bytes of %s are estimates (~): %s.", explain.ListSome(estimated[why]), why)
	}
}

// sayNetted says how much the trees leave out of what was claimed, if that is notable.
func (n *Narrative) sayNetted() {
	var overclaimed int64
	for _, process := range n.SelectedProcesses(n.Analyzed) {
		overclaimed += ledger.Overclaimed(process.Rows())
	}
	if overclaimed > n.ByKind.Value/notableOverclaim {
		n.say("The rows leave out %s that is reported as in use, but is not resident or is charged to other "+
			"processes; --table ledger has it.", units.Bytes(overclaimed))
	}
}

// sayUnwalkedHeaps says why heaps are not divided into live and free: each reason once, with its processes.
func (n *Narrative) sayUnwalkedHeaps() {
	labels := map[string][]string{}
	for _, process := range explain.Processes(n.Analyzed) {
		// A scheduled dump rarely has a walk, and that matters only where malloc does.
		isSmall := process.Mapped(model.CategoryMalloc) < n.Analyzed.Footprint.Total/notableMalloc
		if n.Analyzed.Dump.Trigger != model.Explicit && isSmall {
			continue
		}
		foundInAnotherDump := func(f findings.Finding) bool {
			return f.Kind == findings.Fragmentation && f.Proc == process.Proc
		}
		reason := process.WhyNoWalk()
		if reason != "" && !slices.ContainsFunc(n.Findings, foundInAnotherDump) {
			labels[reason] = append(labels[reason], n.Proc(process.Proc).Label())
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(labels))[:min(len(labels), maxReasons)] {
		n.say("The heap of %s is not divided into live and free: %s.", explain.ListSome(labels[reason]), reason)
	}
}

// sayExclusive says how much only the target maps, in this dump or else in the first.
func (n *Narrative) sayExclusive() {
	exclusive := explain.ExclusiveOf(n.Analyzed)
	isFirst := !exclusive.Bytes.IsKnown()
	if isFirst {
		exclusive = n.FirstExclusive
	}
	bytes, known := exclusive.Bytes.Get()
	if !known || bytes > exclusive.Footprint-exclusive.Footprint/notableUsedOutside {
		return
	}
	text := units.Bytes(bytes) + " is exclusive to the target; processes outside it share the rest."
	if isFirst {
		text = fmt.Sprintf("At the start, %s of %s was exclusive to the target; processes outside it shared the rest.",
			units.Bytes(bytes), units.Bytes(exclusive.Footprint))
	}
	if exclusive.IsFloor {
		text += " Pages shared only within the target are left out of that size" + n.whoCanCount() + "."
	}
	n.say("%s", text)
}

// whoCanCount returns a clause on who may read the counts of a page's users, unless that is who recorded.
func (n *Narrative) whoCanCount() string {
	switch {
	case !n.Info.Privileged:
		return "; root can count them"
	case n.Info.Confined:
		return "; root can count them on the host"
	}
	return ""
}

// deviceMemory returns phrases for what devices hold, if they hold anything.
// Their peak need not be that of the footprint.
func (n *Narrative) deviceMemory() []string {
	devices := &n.Analyzed.Footprint.Devices
	now := devices.Total.OrZero()
	var phrases []string
	if now > 0 {
		phrase := units.Bytes(now) + " of GPU memory"
		if devices.LowerBound {
			phrase = "at least " + phrase
		}
		phrases = append(phrases, phrase)
	}
	if number, found := n.PickOne(explain.WithDevices); found && n.At == explain.AtPeak {
		if peak := n.Dumps[number].Device.OrZero(); peak > now+now/notableDevicePeak {
			when := units.Time(n.Dumps[number].Time)
			phrases = append(phrases, "a peak of "+units.Bytes(peak)+" of GPU memory at "+when)
		}
	}
	if len(phrases) > 0 {
		phrases[len(phrases)-1] += " (--table devices)"
	}
	return phrases
}

// besideFootprint returns phrases for the memory that the footprint does not count.
func (n *Narrative) besideFootprint() []string {
	measured := n.Analyzed.Footprint
	parts := n.deviceMemory()
	if fileBacked, known := measured.FileBacked.Get(); known {
		part := units.Bytes(fileBacked) + " file-backed"
		if pinned := measured.Pinned.OrZero(); pinned > 0 {
			part += ", of which " + units.Bytes(pinned) + " is pinned"
		}
		parts = append(parts, part)
	}
	const maxNamed = 3
	var named []string
	var others int64
	for i := range n.Analyzed.Dump.Objects {
		object, bytes := &n.Analyzed.Dump.Objects[i], measured.ObjectBytes[i]
		switch {
		case object.Counted || object.Observer:
		case len(named) == maxNamed || bytes < notableObject:
			others += bytes
		case object.Kind == model.SysV:
			named = append(named,
				fmt.Sprintf("%s in the detached System V segment %d", units.Bytes(bytes), object.File.Inode))
		default:
			named = append(named, fmt.Sprintf("%s in the tmpfs file %s", units.Bytes(bytes), object.Name))
		}
	}
	parts = append(parts, named...)
	if others >= notableObject {
		parts = append(parts, units.Bytes(others)+" in other tmpfs files")
	}
	return parts
}

func describeCgroup(cgroup *model.Cgroup, footprint, requested int64) string {
	text := "Its cgroup uses " + units.Bytes(cgroup.Usage.OrZero())
	if limit, known := cgroup.Limit.Get(); known {
		text += " of " + units.Bytes(limit)
	}
	// The footprint's page tables are charged as kernel memory.
	others := cgroup.Usage.OrZero() - footprint - requested - cgroup.Cache.OrZero()
	switch {
	case !cgroup.Cache.IsKnown():
	case others < -footprint/notableShortfall:
		text += ", with " + units.Bytes(cgroup.Cache.OrZero()) +
			" of page cache; part of the footprint is swapped or charged elsewhere"
	default:
		text += ": this footprint, "
		if requested >= explain.LeastNotableGrowth {
			text += units.Bytes(requested) + " that our requests added, "
		}
		text += fmt.Sprintf("%s of page cache, and %s for kernel objects and other processes",
			units.Bytes(cgroup.Cache.OrZero()), units.Bytes(max(0, others)))
	}
	if kills := cgroup.OOMKills.OrZero(); kills > 0 {
		text += "; it has had " + units.Plural(int(kills), "OOM kill")
	}
	return text + "."
}
