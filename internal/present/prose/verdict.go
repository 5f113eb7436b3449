package prose

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Headline sums up a verdict in a line.
func Headline(verdict *budget.Verdict) string {
	count, worst := 0, verdict.Outcome()
	for _, result := range verdict.Results {
		if result.Outcome == worst {
			count++
		}
	}
	state := [][2]string{
		budget.Holds:     {"holds", "hold"},
		budget.Undecided: {"cannot be judged", "cannot be judged"},
		budget.Broken:    {"is broken", "are broken"},
	}[worst]
	switch {
	case len(verdict.Results) == 1:
		return "The budget " + state[0]
	case count == len(verdict.Results):
		return fmt.Sprintf("All %d budgets %s", count, state[1])
	}
	return fmt.Sprintf("%d of %d budgets %s", count, len(verdict.Results), state[min(count-1, 1)])
}

// Amounts returns the measured value and the limit of a result as a person reads them.
func Amounts(result budget.Result) (measured, limit string) {
	text := func(amount model.Amount) string {
		switch {
		case !amount.IsKnown():
			return "-"
		case result.IsCount:
			return units.Count(amount.OrZero())
		}
		return units.Bytes(amount.OrZero())
	}
	return text(result.Measured), text(result.Limit)
}
