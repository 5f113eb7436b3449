package text

import (
	"fmt"
	"io"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/present/prose"
)

// OutcomeWords name each budget.Outcome.
var OutcomeWords = [...]string{budget.Holds: "ok", budget.Undecided: "UNKNOWN", budget.Broken: "BROKEN"}

// WriteVerdict writes how each budget fared, and what grew. evidence may be nil.
func WriteVerdict(w io.Writer, report *budget.Verdict, evidence *diff.Overview, style Style) error {
	const format, figuresWidth = "%10s %10s  %s", 31
	lines := style.Dim(fmt.Sprintf("%-8s"+format, "", "measured", "limit", "budget")) + "\n"
	for _, result := range report.Results {
		word := fmt.Sprintf("%-8s", OutcomeWords[result.Outcome])
		if result.Outcome != budget.Holds {
			word = style.Warning(word)
		}
		lines += word + fmt.Sprintf(format, prose.Amount(result, result.Measured), prose.Amount(result, result.Limit), Safe(result.Budget)) + "\n"
		for reason := range strings.Lines(result.Reason) {
			lines += Wrap(strings.Repeat(" ", figuresWidth), strings.TrimSpace(reason))
		}
	}
	closing := footer(report.Warnings, style, "", "")
	return writeSections(w, []string{style.Bold(prose.Headline(report)) + "\n", lines, WhatGrew(evidence, style), closing})
}

// WhatGrew returns the trees of a comparison under its headline; nothing for nil.
func WhatGrew(evidence *diff.Overview, style Style) string {
	if evidence == nil || len(evidence.Sections) == 0 {
		return ""
	}
	return strings.TrimLeft(strings.Join(append([]string{diffHeadline(evidence, style)}, diffSections(evidence, style)...), "\n"), "\n")
}
