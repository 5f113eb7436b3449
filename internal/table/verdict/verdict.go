// Package verdict holds a recording to its budgets, and defines the table of the result.
package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/format/budget"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// Outcome is how a budget fared. The worse, the higher.
type Outcome int

// The outcomes.
const (
	Holds Outcome = iota
	// Undecided is for a budget that holds as far as is known, but on too little evidence.
	Undecided
	Broken
)

// Result is the verdict on one limit.
type Result struct {
	Budget          string // such as "peak of cache/* in worker"
	Limit, Measured model.Amount
	// IsCount is true if the figures are no sizes.
	IsCount bool
	Outcome Outcome
	// Reason says by how much it is broken, or why it is undecided and what to do.
	Reason string
	// Evidence compares the two moments that show why it is broken, if there are two.
	Evidence *table.Diff
}

// Check is what is asked of a recording.
type Check struct {
	budget.Set
	Baseline *model.Recording
	// From and To, unless empty, are the moments between which growth is measured.
	From, To table.At
	// AllowGaps lets a budget hold on what was measured, whatever is missing.
	AllowGaps bool
	// WithArguments lets the report call processes by their whole titles. Budgets always match those.
	WithArguments bool
}

// Report is the verdict on all budgets.
type Report struct {
	Results  []Result
	Warnings []string
}

// defaultTolerance is above what two runs of a steady program differ by.
var defaultTolerance = units.Portion{Percent: 5}

// ErrNoBaseline reports a tolerance with nothing to compare with.
var ErrNoBaseline = errors.New("a tolerance needs something to compare with; add --baseline FILE")

// Validate reports budgets that no recording could be held to.
func (c *Check) Validate() error {
	if c.Baseline == nil && (c.Tolerance.Given || slices.ContainsFunc(c.Parts, func(p budget.Part) bool { return p.Tolerance.Given })) {
		return ErrNoBaseline
	}
	if c.From == table.AtAll || c.To == table.AtAll {
		return errors.New("growth lies between two moments; give --from and --to one each, not all")
	}
	return nil
}

// Run judges a recording.
func (c *Check) Run(recording *model.Recording) (*Report, error) {
	j := &judge{Check: c, recording: c.shown(recording)}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	// A job that never reached its mark still owes the build server a report.
	if err := j.findWindow(); err != nil {
		j.undecided("the period of --from and --to", model.Amount{}, err.Error())
		return &j.Report, nil
	}
	parts := append([]budget.Part{{Limits: c.Limits}}, c.Parts...)
	if c.Baseline != nil && !c.Tolerance.Given {
		parts[0].Tolerance.Portion, parts[0].Tolerance.Given = defaultTolerance, true
	}
	now, err := j.measure(recording, j.recording, parts, j.window)
	if err != nil {
		return nil, err
	}
	before := make([]*series, len(parts))
	if c.Baseline != nil {
		j.baseline = c.shown(c.Baseline)
		// The baseline's dumps are read only for the parts that are compared with it.
		compared := make([]budget.Part, len(parts))
		for i, part := range parts {
			if part.Tolerance.Given {
				compared[i] = part
			}
		}
		before, err = j.measure(c.Baseline, j.baseline, compared, window{})
		if err != nil {
			return nil, fmt.Errorf("the baseline: %w", err)
		}
	}
	for i, part := range parts {
		first := len(j.Results)
		j.judgePart(part, now[i], before[i])
		preferWholeDumps(j.Results[first:], now[i], before[i])
	}
	if requests := table.DescribeRequests(j.recording); requests != "" {
		j.warn("not counted: " + requests)
	}
	if c.NoLeaks {
		err = j.judgeLeaks()
	}
	return &j.Report, err
}

// shown returns a recording as the report speaks of it, which is made for a build server's pages.
func (c *Check) shown(recording *model.Recording) *model.Recording {
	if c.WithArguments {
		return recording
	}
	return program.WithoutArguments(recording)
}

// Outcome returns the worst.
func (r *Report) Outcome() Outcome {
	worst := Holds
	for _, result := range r.Results {
		worst = max(worst, result.Outcome)
	}
	return worst
}

// WhyUndecided returns the reason of the first budget that cannot be judged.
func (r *Report) WhyUndecided() string {
	for _, result := range r.Results {
		if result.Outcome == Undecided {
			return result.Reason
		}
	}
	return ""
}

// Headline sums up the report in a line.
func (r *Report) Headline() string {
	count := 0
	for _, result := range r.Results {
		if result.Outcome == r.Outcome() {
			count++
		}
	}
	state := [][2]string{Holds: {"holds", "hold"}, Undecided: {"cannot be judged", "cannot be judged"}, Broken: {"is broken", "are broken"}}[r.Outcome()]
	switch {
	case len(r.Results) == 1:
		return "The budget " + state[0]
	case count == len(r.Results):
		return fmt.Sprintf("All %d budgets %s", count, state[1])
	}
	return fmt.Sprintf("%d of %d budgets %s", count, len(r.Results), state[min(count-1, 1)])
}

// Evidence returns the comparison behind the first broken budget that has one.
func (r *Report) Evidence() (*table.DiffAnswer, error) {
	for _, result := range r.Results {
		if result.Outcome == Broken && result.Evidence != nil {
			return result.Evidence.Answer()
		}
	}
	return nil, nil
}

// Figure returns the limit or the measure as a person reads it.
func (r *Result) Figure(amount model.Amount) string {
	switch {
	case !amount.IsKnown():
		return "-"
	case r.IsCount:
		return units.Count(amount.OrZero())
	}
	return units.Bytes(amount.OrZero())
}

// TableName is that of Report.Table.
const TableName = "budgets"

// Table has a row for each limit.
func (r *Report) Table() *table.Table {
	return table.New(TableName, []table.Field[Result]{
		table.Of("budget", table.Text, func(r Result) any { return r.Budget }),
		table.Of("limit", table.Bytes, func(r Result) any { return table.Amount(r.Limit) }),
		table.Of("measured", table.Bytes, func(r Result) any { return table.Amount(r.Measured) }),
		table.Of("holds", table.Flag, func(r Result) any { return map[Outcome]any{Holds: true, Broken: false}[r.Outcome] }),
		table.Extra("unit", table.Text, func(r Result) any { return cmp.Or(map[bool]string{true: model.UnitCount}[r.IsCount], model.UnitBytes) }),
		table.Of("reason", table.Text, func(r Result) any { return table.Optional(r.Reason) }),
	}, table.Records(r.Results))
}
