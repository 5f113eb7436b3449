// Package prose puts the results of the analyses into English sentences, which the terminal and the viewer share.
package prose

import (
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Narrative is the default report: an explanation, and the sentences that go with it.
type Narrative struct {
	*explain.Explanation
	// Context puts the footprint beside other values.
	Context []string
	// Warnings say what is missing or uncertain.
	Warnings []string
	// CouldTryHeap is true if memcensus made the recording, and without --heap.
	CouldTryHeap bool
	// hasOwnUsage is true if the platform sorted memory into categories itself.
	hasOwnUsage bool
}

// Narrate explains what a query selects, and puts that into words.
func Narrate(q explain.Query) (*Narrative, error) {
	explanation, err := q.Explain()
	if err != nil {
		return nil, err
	}
	n := &Narrative{Explanation: explanation, Warnings: slices.Clone(q.Warnings)}
	if requests := explain.DescribeRequests(q.Recording); requests != "" {
		n.say("Not counted: %s.", requests)
	}
	n.sayUnseenPeak()
	if n.Analyzed != nil {
		n.sayNetted()
		n.addContext()
		n.warnOfDump()
		if other, found := q.ProvidersInsteadOf(n.Number); found {
			n.say("The programs' own reports are not in this dump, but in that of %s at %s (--at %d).",
				units.Bytes(q.Dumps[other].Footprint), units.Time(q.Dumps[other].Time), other)
		}
	}
	n.Context = append(n.Context, n.Leaks.Verdict()...)
	if n.End != nil {
		n.warnOfRun()
	}
	return n, n.warnOfGaps()
}

// DescribeDump returns what a report says under the trees of one dump: its context, and what makes it uncertain.
func DescribeDump(q explain.Query, analyzed *ledger.AnalyzedDump, number int) (context, warnings []string) {
	n := &Narrative{Explanation: &explain.Explanation{Query: q, Analyzed: analyzed, Number: number}}
	n.addContext()
	n.warnOfDump()
	return n.Context, n.Warnings
}

func (n *Narrative) say(format string, args ...any) {
	n.Context = append(n.Context, fmt.Sprintf(format, args...))
}

func (n *Narrative) warn(format string, args ...any) {
	n.Warnings = append(n.Warnings, fmt.Sprintf(format, args...))
}

// NextTable returns the arguments of --table that go one step deeper than the report, or nothing.
func (n *Narrative) NextTable() string {
	switch {
	case n.DarkMatter != nil:
		return "stacks --reported 0"
	case slices.ContainsFunc(n.Heaps, func(h calltree.Heap) bool { return !h.AtItsPeak && h.HasLiveBytes() }):
		return "stacks"
	case len(n.Heaps) > 0 && n.Heaps[0].HasLiveBytes():
		// The dump that the table would take has no stacks, and a heap that is named is taken at its own peak.
		return "stacks --heap-name " + n.Heaps[0].Name
	case n.Analyzed == nil && n.Has(explain.WithNodes):
		return "nodes"
	case n.Analyzed == nil:
		return ""
	case n.hasOwnUsage:
		return "usage"
	case hasProviderNodes(n.Analyzed.Dump) || len(n.Counts) > 0:
		return "nodes"
	case len(n.Analyzed.Dump.Processes) == 1 && n.isMostlyInSizeClasses():
		return "size-classes"
	case len(n.Analyzed.Dump.Processes) == 1 && n.Analyzed.Dump.Detail == model.Detailed:
		return "maps"
	}
	return "processes"
}

// isMostlyInSizeClasses reports whether most of the first process is live blocks whose sizes are known.
func (n *Narrative) isMostlyInSizeClasses() bool {
	var bytes int64
	for _, class := range n.Analyzed.Dump.Processes[0].SizeClasses {
		bytes += class.Bytes
	}
	return bytes > n.Analyzed.Footprint.Total/2
}

func hasProviderNodes(dump *model.Dump) bool {
	return slices.ContainsFunc(dump.Processes, func(p model.ProcessSample) bool {
		return dump.HeapsOf(&p).HasProviderNodes(&p)
	})
}
