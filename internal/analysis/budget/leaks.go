package budget

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
)

// MayForceCollections reports whether garbage collections may be forced to settle a leak. They may not
// beside a limit on a size, which they would lower and so let pass.
func (c *Check) MayForceCollections() bool {
	return c.NoLeaks && !c.MaxPeak.IsKnown() && !c.MaxGrowth.Given && len(c.Parts) == 0 && c.Baseline == nil
}

func (j *judge) judgeLeaks() error {
	report, err := findings.FindLeaks(j.recording)
	if err != nil {
		return err
	}
	result := Result{Budget: "no leaks", Limit: model.Known(0), IsCount: true}
	if report.TooShort != "" {
		result.Outcome, result.Reason = Undecided, report.TooShort
		j.Results = append(j.Results, result)
		return nil
	}
	isForced := func(e model.Event) bool { return e.Meaning == model.RequestedCollection }
	if len(j.Results) > 0 && slices.ContainsFunc(j.recording.Events, isForced) {
		j.warn("collections were forced, so the sizes are not quite those of the program left alone; " +
			"judge them in a run without --no-leaks")
	}
	var sentences []string
	for _, leak := range report.Leaks {
		sentences = append(sentences, leak.Text)
	}
	verdict := report.Verdict()
	result.Measured = model.Known(int64(len(sentences)))
	result.Reason = strings.Join(append(sentences, verdict...), "\n")
	switch isOpen := len(sentences) == 0 && report.FirstOpen() != nil; {
	case isOpen && j.AllowGaps:
		result.Reason = ""
		for _, sentence := range verdict {
			j.warn(sentence)
		}
	case isOpen:
		if !j.MayForceCollections() {
			j.warn("`run` forces no collections beside a budget on sizes, which they would lower; " +
				"give --no-leaks a run of its own")
		}
		result.Measured, result.Outcome = model.Amount{}, Undecided
		j.Results = append(j.Results, result)
		return nil
	}
	j.add(result, damage(j.recording), 0)
	return nil
}
