package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// addContext relates the footprint to the figures that people see elsewhere.
func (a *Answer) addContext(first page) {
	say := func(format string, args ...any) { a.Context = append(a.Context, fmt.Sprintf(format, args...)) }
	census := a.Book.Census
	a.sayWhyNotLargest()
	if a.Unshared != "" {
		say("%s", a.Unshared)
	}
	if a.Info.KeptFrom > 0 {
		say("The first %s of the recording was not kept.", units.Time(a.Info.KeptFrom))
	}
	if a.Info.StandIn != "" {
		say("What the footprint needs was not recorded. The figure shown is %s.", a.Info.StandIn)
	}
	a.sayAndroidUsage()
	var rss, swapped, huge, requested int64
	for _, process := range Processes(a.Book) {
		rss += process.Discounted(process.RSS).OrZero()
		swapped += process.Share.Swapped
		requested += process.Share.Requested
		huge += process.AnonHuge.OrZero()
	}
	if swapped > 0 {
		say("%s of the footprint is in swap.", units.Bytes(swapped))
	}
	if huge > census.Total/10 {
		say("%s is in transparent huge pages, which count whole.", units.Bytes(huge))
	}
	if census.UsedOutside > census.Total/100 {
		say("%s of the shared memory is also used by other processes.", units.Bytes(census.UsedOutside))
	}
	// The first dump of a recording is the one that measures this.
	for _, p := range []page{{a.Book, a.Number}, first} {
		if exclusive, known := p.Census.Exclusive.Get(); known {
			a.sayExclusive(p, exclusive)
			break
		}
	}
	if beside := a.besideFootprint(); len(beside) > 0 {
		say("Beside the footprint: %s.", strings.Join(beside, "; "))
	}
	if len(a.Book.Dump.Processes) > 1 && rss > 0 {
		say("RSS would add up to %s.", units.Bytes(rss))
	}
	if cgroup := a.Book.Dump.Cgroup; cgroup != nil {
		a.Context = append(a.Context, describeCgroup(cgroup, census.Total, requested))
	}
	a.sayUnwalkedHeaps()
}

// sayUnwalkedHeaps gives each reason once, with the processes that it holds for.
func (a *Answer) sayUnwalkedHeaps() {
	labels := map[string][]string{}
	for _, process := range Processes(a.Book) {
		// A scheduled dump rarely has a walk, and that matters only where malloc does.
		if a.Book.Dump.Trigger != model.Explicit && process.mapped(model.CategoryMalloc) < a.Book.Census.Total/4 {
			continue
		}
		foundInAnotherDump := func(f findings.Finding) bool { return f.Kind == findings.Fragmentation && f.Proc == process.Proc }
		if reason := process.WhyNoWalk(); reason != "" && !slices.ContainsFunc(a.Findings, foundInAnotherDump) {
			labels[reason] = append(labels[reason], a.Proc(process.Proc).Label())
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(labels))[:min(len(labels), mostReasons)] {
		a.Context = append(a.Context, fmt.Sprintf("The heap of %s is not divided into live and free: %s.", listSome(labels[reason]), reason))
	}
}

func (a *Answer) sayExclusive(p page, exclusive int64) {
	if exclusive > p.Census.Total-p.Census.Total/100 {
		return
	}
	text := units.Bytes(exclusive) + " is exclusive to the target; processes outside it share the rest."
	if p.number != a.Number {
		text = fmt.Sprintf("At the start, %s of %s was exclusive to the target; processes outside it shared the rest.", units.Bytes(exclusive), units.Bytes(p.Census.Total))
	}
	if p.Dump.ExclusiveIsFloor {
		text += " Pages shared only within the target are left out of that figure; root can count them."
	}
	a.Context = append(a.Context, text)
}

func (a *Answer) besideFootprint() []string {
	census := a.Book.Census
	parts := a.deviceMemory()
	if fileBacked, known := census.FileBacked.Get(); known {
		part := units.Bytes(fileBacked) + " file-backed"
		if pinned := census.Pinned.OrZero(); pinned > 0 {
			part += ", of which " + units.Bytes(pinned) + " is pinned"
		}
		parts = append(parts, part)
	}
	const mostNamed = 3
	var named int
	var others int64
	for i := range a.Book.Dump.Objects {
		object, bytes := &a.Book.Dump.Objects[i], census.ObjectBytes[i]
		switch {
		case object.Counted || object.Observer:
		case named == mostNamed || bytes < 1<<20:
			others += bytes
		case object.Kind == model.SysV:
			parts, named = append(parts, fmt.Sprintf("%s in the detached System V segment %d", units.Bytes(bytes), object.File.Inode)), named+1
		default:
			parts, named = append(parts, fmt.Sprintf("%s in the tmpfs file %s", units.Bytes(bytes), object.Name)), named+1
		}
	}
	if others >= 1<<20 {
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
	case others < -footprint/20:
		text += ", with " + units.Bytes(cgroup.Cache.OrZero()) + " of page cache; part of the footprint is swapped or charged elsewhere"
	default:
		text += ": this footprint, "
		if requested >= leastNotableGrowth {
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
