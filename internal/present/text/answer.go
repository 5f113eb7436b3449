package text

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/tree"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	maxFindingsOfAKind = 3
	maxParts           = 10
	// Parts below these fractions of a tree are folded: in most trees, in those that sum others up, and among stacks.
	smallestPart, smallestInSummary, smallestStack = 0.01, 0.03, 0.05
	sparklineCells                                 = 56
	// minPollsDrawn is how many polls long a recording must be to get a sparkline.
	minPollsDrawn = 3
	// --heap is suggested if more than 1/notableUnexplained of the footprint is unexplained.
	notableUnexplained = 10
)

// WriteAnswer writes the default report: the answer, the evidence, and the next
// command. reopen is the command that shows this recording again.
func WriteAnswer(w io.Writer, a *prose.Narrative, style Style, reopen string) error {
	sections := []string{headline(a, style), timeline(a, style)}
	sections = append(sections, breakdowns(a, style)...)
	sections = append(sections, webPage(a, style))
	for _, heap := range a.Heaps {
		sections = append(sections, largestStacks(a, heap, style))
	}
	sections = append(sections, nameAdvice(a, style, reopen))
	sections = append(sections, darkMatter(a, style), findingLines(a, style), contextLines(a, style),
		footer(a.Warnings, style, reopen, tableFlag(a.NextTable())))
	return writeSections(w, sections)
}

// isSnapshot reports whether the recording has no timeline.
func isSnapshot(a *prose.Narrative) bool { return len(a.Dumps) == 1 && len(a.Polls)+len(a.Spikes) == 0 }

// Qualified returns a footprint with the word that says how sure it is.
func Qualified(bytes int64, lowerBound, estimated bool) string {
	switch {
	case lowerBound:
		return "at least " + units.Bytes(bytes)
	case estimated:
		return "about " + units.Bytes(bytes)
	}
	return units.Bytes(bytes)
}

func headline(a *prose.Narrative, style Style) string {
	if a.Analyzed == nil {
		isShown := func(h calltree.Heap) bool { return len(a.Info.Command) == 0 || largestStacks(a, h, style) != "" }
		switch {
		case a.Peak.IsKnown():
			return style.Bold(fmt.Sprintf("Peak footprint %s at %s; no dump breaks it down",
				Qualified(a.Peak.OrZero(), a.LowerBound, true), units.Time(a.PeakTime))) + "\n"
		case slices.ContainsFunc(a.Heaps, isShown):
			return ""
		case len(a.Info.Command) > 0 && a.End != nil:
			if a.Info.EveryProcess {
				return "The command ended before it could be measured.\n"
			}
			return Wrap("", "The command ended before it could be measured. --every-process catches even the shortest.")
		}
		return "The recording holds no footprint.\n"
	}
	totals := a.Dumps[a.Number]
	size := Qualified(totals.Footprint, totals.LowerBound, totals.Estimated || !totals.Settled)
	count := units.Plural(totals.Processes, "process")
	var line string
	switch {
	case isSnapshot(a):
		line = fmt.Sprintf("Footprint %s, %s", size, count)
	case a.At != explain.AtPeak:
		line = fmt.Sprintf("Footprint %s at %s (dump %d), %s", size, units.Time(totals.Time), a.Number, count)
	default:
		line = fmt.Sprintf("Peak footprint %s at %s, %s",
			Qualified(a.Peak.OrZero(), a.LowerBound, a.Estimated), units.Time(a.PeakTime), count)
		if a.Processes > totals.Processes {
			line += fmt.Sprintf(" (%s in all)", units.Count(int64(a.Processes)))
		}
	}
	return style.Bold(line) + "\n"
}

func timeline(a *prose.Narrative, style Style) string {
	if isSnapshot(a) || a.Peak.OrZero() == 0 || a.Duration < minPollsDrawn*a.Info.PollInterval {
		return ""
	}
	line := sparkline(explain.Timeline(a.Recording), a.Info.KeptFrom, a.Duration, a.Peak.OrZero(), sparklineCells)
	start, end := "0", units.Time(a.Duration)
	if a.Info.KeptFrom > 0 {
		start = units.Time(a.Info.KeptFrom)
	}
	return fmt.Sprintf("%10s  %s\n%12s%s\n", units.Bytes(a.Peak.OrZero()), line, "", style.Dim(fmt.Sprintf("%s%*s",
		start, sparklineCells-len(start), end)))
}

func breakdowns(a *prose.Narrative, style Style) []string {
	if a.Analyzed == nil {
		return nil
	}
	layout := TreeLayout{
		Style: style, Kind: table.Bytes, Smallest: smallestPart, MaxParts: maxParts,
		Joint: "/", Silent: ledger.Unattributed, KeepsOwnLine: 1, CoarseFrom: 3, Before: a.Before,
		Estimated: a.EstimatedRows, Counts: a.Counts,
	}
	switch {
	case a.RowsComparable:
		layout.GrowthLevels = math.MaxInt
	case a.Before != nil:
		layout.GrowthLevels = 1
	}
	var when string
	if totals := a.Dumps[a.Number]; a.At == explain.AtPeak && !explain.IsNearly(totals.Footprint, a.Peak.OrZero()) {
		when = ", at " + units.Time(totals.Time) + " (the nearest dump)"
	}

	if a.ByProcess.HasLoneChild() {
		layout.Title = a.ByProcess.Children[0].Name + when
		return []string{layout.Draw(a.ByKind)}
	}
	processLayout := layout
	processLayout.Title = a.ByProcess.Name + when
	processLayout.KeepsOwnLine, processLayout.Smallest = 2, smallestInSummary
	if layout.GrowthLevels == 1 {
		processLayout.GrowthLevels = 2
	}
	return []string{processLayout.Draw(a.ByProcess), layout.Draw(a.ByKind)}
}

func findingLines(a *prose.Narrative, style Style) string {
	var out strings.Builder
	for rest := a.Findings; len(rest) > 0; {
		kind, count := rest[0].Kind, 1
		for count < len(rest) && rest[count].Kind == kind {
			count++
		}
		for _, finding := range rest[:min(count, maxFindingsOfAKind)] {
			out.WriteString(Labelled(kind+":", style.Bold, finding.Text))
		}
		if count > maxFindingsOfAKind {
			more := fmt.Sprintf("%d more are in --table findings", count-maxFindingsOfAKind)
			out.WriteString(Labelled(kind+":", style.Bold, more))
		}
		rest = rest[count:]
	}
	return out.String()
}

func contextLines(a *prose.Narrative, style Style) string {
	var out strings.Builder
	for _, sentence := range a.Context {
		out.WriteString(Wrap("", sentence))
	}
	if method := describeMethod(a); method != "" {
		out.WriteString(painted(method, style.Dim))
	}
	return out.String()
}

// describeMethod says how closely the target was watched, at what cost, and what is left over.
func describeMethod(a *prose.Narrative) string {
	if a.End == nil || a.End.RecorderCPU == 0 || a.Analyzed == nil {
		return ""
	}
	text := fmt.Sprintf("%s. memcensus took %s of CPU and %s",
		describeDumps(a), units.Time(a.End.RecorderCPU), units.Bytes(a.End.RecorderPeakRSS.OrZero()))
	if observer := a.Analyzed.Footprint.Observer; observer > 0 {
		text += ", and " + units.Bytes(observer) + " inside the target that is not counted"
	}
	return text + "." + describeUnexplained(a)
}

func describeDumps(a *prose.Narrative) string {
	if isSnapshot(a) {
		return "One " + a.Analyzed.Dump.Detail.String() + " dump"
	}
	dumps := units.Plural(len(a.Dumps), "dump")
	if a.Leaks.TooShort != "" {
		dumps += ", too short to judge leaks"
	}
	return dumps + "; polls at most " + units.Time(max(a.End.LongestGap, a.Info.PollInterval)) + " apart"
}

// describeUnexplained gives the memory of which not even the kind is known.
func describeUnexplained(a *prose.Narrative) string {
	var bytes int64
	if anonymous := a.ByKind.Find(model.CategoryAnonymous); anonymous != nil {
		bytes = cmp.Or(anonymous.Find(ledger.Unattributed), &tree.Sum{}).Value
	}
	switch {
	case bytes <= 0:
		return ""
	case bytes > a.ByKind.Value/notableUnexplained && a.Analyzed.Dump.Detail == model.Detailed && a.CouldTryHeap:
		advice := "--heap shows who maps it"
		if len(a.Info.Command) == 0 {
			advice += ", if `memcensus run` starts the program" // attaching sees only later mappings
		}
		return " " + units.Bytes(bytes) + " is unexplained; " + advice + "."
	}
	return " " + units.Bytes(bytes) + " is unexplained."
}
