package prose

import (
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// The peak gets a warning if a process had an RSS that is unseenRSSMargin above it, or if a possible spike
// exceeds it by possibleMargin plus 1/possibleDivisor of it.
const (
	unseenRSSMargin = 16 << 20
	possibleMargin  = 8 << 20
	possibleDivisor = 4
)

func (n *Narrative) warnOfDump() {
	dump := n.Analyzed.Dump
	var unsized []string
	for _, object := range dump.Objects {
		if object.Counted && !object.Size.IsKnown() && !slices.Contains(unsized, object.Category()) {
			unsized = append(unsized, object.Category())
		}
	}
	switch {
	case len(unsized) > 0 && !n.Info.Privileged:
		n.warn("only the mapped part of %s is counted; run as root to see all of it", explain.ListSome(unsized))
	case len(unsized) > 0 && n.Info.Confined:
		n.warn("only the mapped part of %s is counted; root in a container sees all of it only with "+
			"--cap-add SYS_ADMIN, or from the host", explain.ListSome(unsized))
	case len(unsized) > 0:
		n.warn("only the mapped part of %s is counted, since the kernel did not give its size",
			explain.ListSome(unsized))
	}
	for i, share := range n.Analyzed.Footprint.Shares {
		if share.OtherShared > footprint.RoundingSlack && !share.Estimated {
			n.warn("%s maps shared memory that belongs to no object we can size, as on an overlay over tmpfs; "+
				"only the mapped part is counted", n.Proc(dump.Processes[i].Proc).Label())
			break
		}
	}
	if dump.Margin > 0 {
		n.warn("the total may be off by %s, and its parts by more: gVisor does not say which pages are shared "+
			"or touched, so the sizes are fitted to the sandbox's total", units.Bytes(dump.Margin))
	}
	if !dump.Settled {
		n.warn("processes kept starting, ending or shrinking during this dump, so it may be low")
	}
	if dump.Detail == model.Background && n.Info.StandIn == "" {
		n.warn("this dump has only cheap counters, which can repeat inherited pages and miss shared ones")
	}
}

func (n *Narrative) warnOfRun() {
	for _, event := range n.Events {
		if event.Meaning == model.HeapDumpRefused {
			n.warn("%s", event.Name)
		}
		if event.Kind == model.EventDied {
			n.warn("%s: %s that memcensus had asked for", n.Proc(event.Proc).Label(), event.Name)
		}
	}
	peak := n.Peak.OrZero()
	if largest := n.End.LargestRSS.OrZero(); largest > peak+unseenRSSMargin {
		fix := "--every-process or a shorter --poll"
		if n.Info.EveryProcess {
			fix = "a shorter --poll"
		}
		n.warn("one process reached an RSS of %s unseen, so the peak may be higher; try %s", units.Bytes(largest), fix)
	}
	if possible := explain.HighestPossible(n.Recording); possible.Bytes > peak+peak/possibleDivisor+possibleMargin {
		n.warn("the peak may be higher: %s", explain.DescribeSpike(n.Recording, explain.Culprit(n.Recording, possible)))
	}
	if n.End.SkippedTicks > 0 {
		n.warn("skipped %s, because the one before was not finished",
			units.Plural(n.End.SkippedTicks, "periodic dump"))
	}
}

// warnOfGaps names the processes that could not be read or did not answer: in the
// dump that is shown, and at their end.
func (n *Narrative) warnOfGaps() error {
	var gaps gapList
	if n.Analyzed != nil {
		for _, process := range explain.Processes(n.Analyzed) {
			for _, gap := range process.Gaps() {
				gaps.note(n.Proc(process.Proc), gap)
			}
			gaps.noteProblems(n.Query, process.Proc, process.Problems)
		}
	}
	err := gaps.noteFinalProblems(n.Query)
	n.Warnings = append(n.Warnings, gaps.sentences()...)
	// Older recordings do not say whether they were profiled.
	n.CouldTryHeap = !n.Info.Profiled && len(n.Heaps) == 0 && !gaps.ofHeapProfiler
	return err
}

// PeakWarnings names the largest dump, if the table with a name shows another for the peak.
func PeakWarnings(q explain.Query, name string) []string {
	content, isOfOneDump := map[string]explain.Content{
		"processes": explain.WithProcesses, "ledger": explain.WithProcesses, "shared": explain.WithProcesses,
		"cgroup": explain.WithProcesses, "nodes": explain.WithNodes, "owners": explain.WithNodes,
		"maps": explain.WithMaps,
	}[name]
	if !isOfOneDump || q.At != explain.AtPeak {
		return nil
	}
	if number, found := q.PickOne(content); found && q.WhyNotLargest(number) != "" {
		return []string{q.WhyNotLargest(number)}
	}
	return nil
}
