// Package budget judges whether a recording keeps to limits on its peak, its growth and its leaks.
package budget

import (
	"errors"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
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

// Result is the outcome for one limit.
type Result struct {
	Budget          string // such as "peak of cache/* in worker"
	Limit, Measured model.Amount
	// IsCount is true if the amounts are counts, and not bytes.
	IsCount bool
	Outcome Outcome
	// Reason says by how much it is broken, or why it is undecided and what to do.
	Reason string
	// Evidence compares the two moments that show why it is broken, if there are two.
	Evidence *diff.Comparison
}

// Check is what is asked of a recording.
type Check struct {
	Set
	Baseline *model.Recording
	// From and To, unless empty, are the moments between which growth is measured.
	From, To explain.At
	// AllowGaps lets a budget hold on what was measured, whatever is missing.
	AllowGaps bool
	// WithArguments lets the report call processes by their whole titles. Budgets always match those.
	WithArguments bool
}

// Verdict holds the results for all limits.
type Verdict struct {
	Results  []Result
	Warnings []string
}

// defaultTolerance is above what two runs of a steady program differ by.
var defaultTolerance = units.Portion{Percent: 5}

// ErrNoBaseline reports a tolerance with nothing to compare with.
var ErrNoBaseline = errors.New("a tolerance needs something to compare with; add --baseline FILE")

// Validate returns an error for budgets that no recording could be held to.
func (c *Check) Validate() error {
	hasTolerance := c.Tolerance.Given || slices.ContainsFunc(c.Parts, func(p Part) bool { return p.Tolerance.Given })
	if hasTolerance && c.Baseline == nil {
		return ErrNoBaseline
	}
	if c.From == explain.AtAll || c.To == explain.AtAll {
		return errors.New("growth lies between two moments; give --from and --to one each, not all")
	}
	return nil
}

// Run judges a recording.
func (c *Check) Run(recording *model.Recording) (*Verdict, error) {
	j := &judge{Check: c, recording: c.shown(recording)}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	// A job that never reached its mark still owes the build server a report.
	if err := j.findWindow(); err != nil {
		j.undecided("the period of --from and --to", model.Amount{}, err.Error())
		return &j.Verdict, nil
	}
	parts := append([]Part{{Limits: c.Limits}}, c.Parts...)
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
		compared := make([]Part, len(parts))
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
	if requests := explain.DescribeRequests(j.recording); requests != "" {
		j.warn("not counted: " + requests)
	}
	if c.NoLeaks {
		err = j.judgeLeaks()
	}
	return &j.Verdict, err
}

// shown returns a recording with its processes named as the verdict names them. Arguments are
// left out unless asked for, since a verdict ends up on a build server's pages.
func (c *Check) shown(recording *model.Recording) *model.Recording {
	if c.WithArguments {
		return recording
	}
	return program.WithoutArguments(recording)
}

// Outcome returns the worst outcome of all results.
func (v *Verdict) Outcome() Outcome {
	worst := Holds
	for _, result := range v.Results {
		worst = max(worst, result.Outcome)
	}
	return worst
}

// WhyUndecided returns the reason of the first budget that cannot be judged.
func (v *Verdict) WhyUndecided() string {
	for _, result := range v.Results {
		if result.Outcome == Undecided {
			return result.Reason
		}
	}
	return ""
}

// Evidence returns the comparison behind the first broken budget that has one.
func (v *Verdict) Evidence() (*diff.Overview, error) {
	for _, result := range v.Results {
		if result.Outcome == Broken && result.Evidence != nil {
			return result.Evidence.Overview()
		}
	}
	return nil, nil
}
