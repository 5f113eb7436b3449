package text

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

const maxDarkMatterProblems = 3

// timesReported has a phrase for each value of the "reported" column.
var timesReported = [...]string{"that no provider reported", "reported once", "reported twice"}

// darkMatter shows the stacks that providers left out, and those that they counted twice.
func darkMatter(a *prose.Narrative, style Style) string {
	d := a.DarkMatter
	if d == nil {
		return ""
	}
	var out strings.Builder
	out.WriteString(style.Bold(darkMatterHeadline(a)) + "\n")
	for _, times := range []int{explain.Unreported, explain.ReportedTwice} {
		if d.Bytes[times] <= 0 {
			continue
		}
		part, levels := d.Parts[times], 0
		if times == explain.ReportedTwice {
			levels = 1 // for the reporters
		}
		blamed := part.Blamed(calltree.LiveBytes)
		layout := TreeLayout{
			Style: style, Kind: table.Bytes, Title: "blocks " + timesReported[times], Sampled: part.Interval > 0,
			Smallest: smallestPart, MaxParts: answerStacks, Joint: calledBy, KeepsOwnLine: levels + 1, Via: blamed.Via,
		}
		out.WriteString(layout.Draw(blamed.Root))
	}
	if d.Unattributed.IsKnown() {
		out.WriteString(Wrap("", compareWithLedger(d)))
	}
	// Those of the dump that is broken down are among the warnings.
	if a.Analyzed == nil || a.Number != d.Number {
		for _, problem := range d.Problems[:min(len(d.Problems), maxDarkMatterProblems)] {
			out.WriteString(Labelled("warning:", style.Warning, problem))
		}
	}
	return out.String()
}

func darkMatterHeadline(a *prose.Narrative) string {
	d := a.DarkMatter
	line := "Dark matter"
	if len(a.Dumps) > 1 {
		line += fmt.Sprintf(" at %s (dump %d)", units.Time(a.Dumps[d.Number].Time), d.Number)
	}
	about := ""
	if d.Parts[explain.Unreported].Interval > 0 {
		about = "~"
	}
	total := d.Bytes[explain.Unreported] + d.Bytes[explain.ReportedOnce] + d.Bytes[explain.ReportedTwice]
	return fmt.Sprintf("%s: %s of %s is unreported",
		line, about+units.Bytes(d.Bytes[explain.Unreported]), about+units.Bytes(total))
}

func compareWithLedger(d *explain.DarkMatter) string {
	explained := "the unreported bytes"
	if d.Bytes[explain.ReportedTwice] > 0 {
		explained += " less those reported twice"
	}
	row := fmt.Sprintf("The ledger's %s is %s", explain.UnattributedMalloc, units.Bytes(d.Unattributed.OrZero()))
	switch gap, tolerance := d.Discrepancy(), discrepancyTolerance(d); {
	case gap < -tolerance:
		return fmt.Sprintf("%s, which is %s below %s: providers count bytes whose blocks they do not name.",
			row, units.Bytes(-gap), explained)
	case gap <= tolerance:
		return fmt.Sprintf("%s: %s.", row, explained)
	case d.Unattributed.OrZero() == 0:
		return row + ", because providers claim more than there is."
	default:
		return fmt.Sprintf("%s, which is %s above %s: "+
			"blocks were inherited at a fork, allocated during the dump, or counted short.",
			row, units.Bytes(gap), explained)
	}
}

// discrepancyTolerance returns the gap that is too small to mention. Claims are exact, while the
// blocks behind them are sampled, so it includes three standard errors of that.
func discrepancyTolerance(d *explain.DarkMatter) int64 {
	const negligiblePart, standardErrors = 100, 3
	// A block that is counted twice has four times the variance.
	weighted := float64(d.Bytes[explain.ReportedOnce]) + 4*float64(d.Bytes[explain.ReportedTwice])
	variance := float64(d.Parts[explain.Unreported].Interval) * weighted
	return slices.Max(d.Bytes[:])/negligiblePart + int64(standardErrors*math.Sqrt(max(variance, 0)))
}
