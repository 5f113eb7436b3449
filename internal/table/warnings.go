package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

func (a *Answer) warn(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
}

func (a *Answer) addWarnings() error {
	a.Warnings = slices.Clone(a.Recording.Warnings)
	if a.Book != nil {
		a.warnOfDump()
	}
	if a.End != nil {
		a.warnOfRun()
	}
	return a.warnOfGaps()
}

func (a *Answer) warnOfDump() {
	dump := a.Book.Dump
	var unsized []string
	for _, object := range dump.Objects {
		if object.Counted && !object.Size.IsKnown() && !slices.Contains(unsized, object.Category()) {
			unsized = append(unsized, object.Category())
		}
	}
	switch {
	case len(unsized) > 0 && !a.Info.Privileged:
		a.warn("only the mapped part of %s is counted; run as root to see all of it", listSome(unsized))
	case len(unsized) > 0:
		a.warn("only the mapped part of %s is counted; its size needs CAP_SYS_ADMIN", listSome(unsized))
	}
	for i, share := range a.Book.Census.Shares {
		if share.OtherShared > footprint.RoundingSlack && !share.Estimated {
			a.warn("%s maps shared memory that belongs to no object we can size, as on an overlay over tmpfs; only the mapped part is counted", a.Proc(dump.Processes[i].Proc).Label())
			break
		}
	}
	if !dump.Settled {
		a.warn("processes kept starting, ending or shrinking during this dump, so it may be low")
	}
	if dump.Detail == model.Background && a.Info.StandIn == "" {
		a.warn("this dump has only cheap counters, which can repeat inherited pages and miss shared ones")
	}
}

func (a *Answer) warnOfRun() {
	for _, event := range a.Events {
		if event.Meaning == model.HeapDumpRefused {
			a.warn("%s", event.Name)
		}
		if event.Kind == model.EventDied {
			a.warn("%s: %s that memcensus had asked for", a.Proc(event.Proc).Label(), event.Name)
		}
	}
	if largest := a.End.LargestRSS.OrZero(); largest > a.Peak.OrZero()+16<<20 {
		a.warn("one process reached an RSS of %s unseen, so the peak may be higher; try --every-process or a shorter --poll", units.Bytes(largest))
	}
	if possible := HighestPossible(a.Recording); possible.Bytes > a.Peak.OrZero()*5/4+8<<20 {
		a.warn("the peak may be higher: %s", DescribeSpike(a.Recording, Culprit(a.Recording, possible)))
	}
	if a.End.SkippedTicks > 0 {
		a.warn("skipped %s, because the one before was not finished", units.Plural(a.End.SkippedTicks, "periodic dump"))
	}
}

// warnOfGaps names the processes that could not be read or did not answer: in the
// dump that is shown, and at their end.
func (a *Answer) warnOfGaps() error {
	var gaps gapList
	if a.Book != nil {
		for _, process := range Processes(a.Book) {
			for _, gap := range process.Gaps() {
				gaps.note(a.Proc(process.Proc), gap)
			}
			a.noteProblems(&gaps, process.Proc, process.Problems)
		}
	}
	err := a.noteFinalProblems(&gaps)
	a.Warnings = append(a.Warnings, gaps.sentences()...)
	a.TriedHeap = len(a.Heaps) > 0 || gaps.ofHeapProfiler
	return err
}

// listSome names the first few of a list.
func listSome(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
}
