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
func WriteVerdict(w io.Writer, verdict *budget.Verdict, evidence *diff.Overview, style Style) error {
	const format, valuesWidth = "%10s %10s  %s", 31
	lines := style.Dim(fmt.Sprintf("%-8s"+format, "", "measured", "limit", "budget")) + "\n"
	for _, result := range verdict.Results {
		word := fmt.Sprintf("%-8s", OutcomeWords[result.Outcome])
		if result.Outcome != budget.Holds {
			word = style.Warning(word)
		}
		measured, limit := prose.Amounts(result)
		lines += word + fmt.Sprintf(format, measured, limit, Safe(result.Budget)) + "\n"
		for reason := range strings.Lines(result.Reason) {
			lines += Wrap(strings.Repeat(" ", valuesWidth), strings.TrimSpace(reason))
		}
	}
	closing := footer(verdict.Warnings, style, "", "")
	return writeSections(w, []string{style.Bold(prose.Headline(verdict)) + "\n",
		lines, WhatGrew(evidence, style), closing})
}

// WhatGrew returns the trees of a comparison under its headline; nothing for nil.
func WhatGrew(evidence *diff.Overview, style Style) string {
	if evidence == nil || len(evidence.Sections) == 0 {
		return ""
	}
	return strings.TrimLeft(strings.Join(diffSections(evidence, style), "\n"), "\n")
}
