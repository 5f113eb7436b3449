package text

import (
	"fmt"
	"io"
	"strings"

	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/verdict"
)

// OutcomeWords name each verdict.Outcome.
var OutcomeWords = [...]string{verdict.Holds: "ok", verdict.Undecided: "UNKNOWN", verdict.Broken: "BROKEN"}

// WriteVerdict writes how each budget fared, and what grew. evidence may be nil.
func WriteVerdict(w io.Writer, report *verdict.Report, evidence *table.DiffAnswer, style Style) error {
	const format, figuresWidth = "%10s %10s  %s", 31
	lines := style.Dim(fmt.Sprintf("%-8s"+format, "", "measured", "limit", "budget")) + "\n"
	for _, result := range report.Results {
		word := fmt.Sprintf("%-8s", OutcomeWords[result.Outcome])
		if result.Outcome != verdict.Holds {
			word = style.Warning(word)
		}
		lines += word + fmt.Sprintf(format, result.Figure(result.Measured), result.Figure(result.Limit), Safe(result.Budget)) + "\n"
		for reason := range strings.Lines(result.Reason) {
			lines += Wrap(strings.Repeat(" ", figuresWidth), strings.TrimSpace(reason))
		}
	}
	var closing string
	for _, warning := range report.Warnings {
		closing += Labelled("warning:", style.Warning, warning)
	}
	return writeSections(w, []string{style.Bold(report.Headline()) + "\n", lines, WhatGrew(evidence, style), closing})
}

// WhatGrew returns the trees of a comparison under its headline; nothing for nil.
func WhatGrew(evidence *table.DiffAnswer, style Style) string {
	if evidence == nil || len(evidence.Sections) == 0 {
		return ""
	}
	return strings.TrimLeft(strings.Join(append([]string{diffHeadline(evidence, style)}, diffSections(evidence, style)...), "\n"), "\n")
}
