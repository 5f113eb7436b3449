package text

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	mostFindingsOfAKind = 3
	mostParts           = 10
	sparklineCells      = 56
)

// WriteAnswer writes the default report: the answer, the evidence, and the next
// command. reopen is the command that shows this recording again.
func WriteAnswer(w io.Writer, a *table.Answer, style Style, reopen string) error {
	sections := []string{headline(a, style), timeline(a, style)}
	sections = append(sections, breakdowns(a, style)...)
	sections = append(sections, webPage(a, style))
	for _, heap := range a.Heaps {
		sections = append(sections, largestStacks(a, heap, style))
	}
	sections = append(sections, darkMatter(a, style), findingLines(a, style), contextLines(a, style), closingLines(a, style, reopen))

	var out strings.Builder
	for _, section := range sections {
		if section != "" {
			out.WriteString(section + "\n")
		}
	}
	_, err := io.WriteString(w, strings.TrimSuffix(out.String(), "\n"))
	return err
}

// isSnapshot is true for a recording with no timeline.
func isSnapshot(a *table.Answer) bool { return len(a.Dumps) == 1 && len(a.Polls)+len(a.Spikes) == 0 }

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

func headline(a *table.Answer, style Style) string {
	if a.Book == nil {
		switch {
		case a.Peak.IsKnown():
			return style.Bold(fmt.Sprintf("Peak footprint %s at %s; no dump breaks it down", Qualified(a.Peak.OrZero(), a.LowerBound, true), units.Time(a.PeakTime))) + "\n"
		case slices.ContainsFunc(a.Heaps, func(h table.Heap) bool { return len(a.Info.Command) == 0 || largestStacks(a, h, style) != "" }):
			return ""
		case len(a.Info.Command) > 0 && a.End != nil:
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
	case a.At != table.AtPeak:
		line = fmt.Sprintf("Footprint %s at %s (dump %d), %s", size, units.Time(totals.Time), a.Number, count)
	default:
		line = fmt.Sprintf("Peak footprint %s at %s, %s", Qualified(a.Peak.OrZero(), a.LowerBound, a.Estimated), units.Time(a.PeakTime), count)
		if a.Processes > totals.Processes {
			line += fmt.Sprintf(" (%s in all)", units.Count(int64(a.Processes)))
		}
	}
	return style.Bold(line) + "\n"
}

func timeline(a *table.Answer, style Style) string {
	if isSnapshot(a) || a.Peak.OrZero() == 0 || a.Duration < 3*a.Info.PollInterval {
		return ""
	}
	line := sparkline(table.Timeline(a.Recording), a.Info.KeptFrom, a.Duration, a.Peak.OrZero(), sparklineCells)
	start, end := "0", units.Time(a.Duration)
	if a.Info.KeptFrom > 0 {
		start = units.Time(a.Info.KeptFrom)
	}
	return fmt.Sprintf("%10s  %s\n%12s%s\n", units.Bytes(a.Peak.OrZero()), line, "", style.Dim(fmt.Sprintf("%s%*s", start, sparklineCells-len(start), end)))
}

func breakdowns(a *table.Answer, style Style) []string {
	if a.Book == nil {
		return nil
	}
	layout := TreeLayout{
		Style: style, Kind: table.Bytes, Smallest: 0.01, MostParts: mostParts,
		Joint: "/", Silent: ledger.Unattributed, KeepsOwnLine: 1, CoarseFrom: 3,
	}
	switch {
	case a.RowsComparable:
		layout.GrowthLevels = math.MaxInt
	case a.HasBefore:
		layout.GrowthLevels = 1
	}
	var when string
	if totals := a.Dumps[a.Number]; a.At == table.AtPeak && totals.Footprint < a.Peak.OrZero()-a.Peak.OrZero()/100 {
		when = ", at " + units.Time(totals.Time) + " (the nearest dump)"
	}

	byKind := *a.ByKind
	if len(a.ByProcess.Children) == 1 {
		byKind.Name = a.ByProcess.Children[0].Name + when
		return []string{layout.Draw(&byKind)}
	}
	byProcess, processLayout := *a.ByProcess, layout
	byProcess.Name += when
	processLayout.KeepsOwnLine, processLayout.Smallest = 2, 0.03
	if layout.GrowthLevels == 1 {
		processLayout.GrowthLevels = 2
	}
	return []string{processLayout.Draw(&byProcess), layout.Draw(&byKind)}
}

func findingLines(a *table.Answer, style Style) string {
	var out strings.Builder
	for rest := a.Findings; len(rest) > 0; {
		kind, count := rest[0].Kind, 1
		for count < len(rest) && rest[count].Kind == kind {
			count++
		}
		for _, finding := range rest[:min(count, mostFindingsOfAKind)] {
			out.WriteString(Labelled(kind+":", style.Bold, finding.Text))
		}
		if count > mostFindingsOfAKind {
			out.WriteString(Labelled(kind+":", style.Bold, fmt.Sprintf("%d more are in --table findings", count-mostFindingsOfAKind)))
		}
		rest = rest[count:]
	}
	return out.String()
}

func contextLines(a *table.Answer, style Style) string {
	var out strings.Builder
	for _, sentence := range a.Context {
		out.WriteString(Wrap("", sentence))
	}
	if method := describeMethod(a); method != "" {
		out.WriteString(style.Dim(strings.TrimSuffix(Wrap("", method), "\n")) + "\n")
	}
	return out.String()
}

// describeMethod says how closely the target was watched, at what cost, and what is left over.
func describeMethod(a *table.Answer) string {
	if a.End == nil || a.End.RecorderCPU == 0 || a.Book == nil {
		return ""
	}
	text := fmt.Sprintf("%s. memcensus took %s of CPU and %s", describeDumps(a), units.Time(a.End.RecorderCPU), units.Bytes(a.End.RecorderPeakRSS.OrZero()))
	if observer := a.Book.Census.Observer; observer > 0 {
		text += ", and " + units.Bytes(observer) + " inside the target that is not counted"
	}
	return text + "." + describeUnexplained(a)
}

func describeDumps(a *table.Answer) string {
	if isSnapshot(a) {
		return "One " + a.Book.Dump.Detail.String() + " dump"
	}
	dumps := units.Plural(len(a.Dumps), "dump")
	if a.Leaks.TooShort != "" {
		dumps += ", too short to judge leaks"
	}
	return dumps + "; polls at most " + units.Time(max(a.End.LongestGap, a.Info.PollInterval)) + " apart"
}

// describeUnexplained gives the memory of which not even the kind is known.
func describeUnexplained(a *table.Answer) string {
	bytes := childNamed(childNamed(a.ByKind, model.CategoryAnonymous), ledger.Unattributed).Value
	switch {
	case bytes <= 0:
		return ""
	case bytes > a.ByKind.Value/10 && a.Book.Dump.Detail == model.Detailed && !a.TriedHeap:
		return " " + units.Bytes(bytes) + " is unexplained; --heap shows who maps it."
	}
	return " " + units.Bytes(bytes) + " is unexplained."
}

// childNamed returns an empty tree if there is no such child.
func childNamed(tree *table.Tree, name string) *table.Tree {
	if at := slices.IndexFunc(tree.Children, func(child *table.Tree) bool { return child.Name == name }); at >= 0 {
		return tree.Children[at]
	}
	return &table.Tree{}
}

func closingLines(a *table.Answer, style Style, reopen string) string {
	var out strings.Builder
	for _, warning := range a.Warnings {
		out.WriteString(Labelled("warning:", style.Warning, warning))
	}
	if next := nextTable(a); next != "" && reopen != "" {
		out.WriteString(style.Dim("next:") + " " + Safe(reopen) + " --table " + next + "\n")
	}
	return out.String()
}

// nextTable picks the table that goes one step deeper than the answer.
func nextTable(a *table.Answer) string {
	switch {
	case a.DarkMatter != nil:
		return "stacks --reported 0"
	case len(a.Heaps) > 0:
		return "stacks"
	case a.Book == nil && slices.ContainsFunc(a.Dumps, func(t model.Totals) bool { return t.HasNodes }):
		return "nodes"
	case a.Book == nil:
		return ""
	case a.IsAndroid:
		return "usage"
	case slices.ContainsFunc(a.Book.Dump.Processes, func(p model.ProcessSample) bool { return a.Book.Dump.HeapsOf(&p).HasProviderNodes(&p) }):
		return "nodes"
	case len(a.Book.Dump.Processes) == 1 && a.Book.Dump.Detail == model.Detailed:
		return "maps"
	}
	return "processes"
}
