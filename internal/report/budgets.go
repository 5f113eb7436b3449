package report

import (
	"errors"
	"io"
	"os"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/budgetfile"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/ci"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

// Budgets are the limits that a recording is held to, with the files that they come from and go to.
type Budgets struct {
	Check budget.Check
	// File has more budgets, and Baseline is a recording to compare with.
	File, Baseline string
	// Markdown and JUnit name files that get the verdict.
	Markdown, JUnit string

	markdown, junit verdictFile
}

// verdictWriter writes a verdict in one form.
type verdictWriter func(io.Writer, *budget.Verdict, *diff.Overview) error

// Any reports whether there is a budget.
func (b *Budgets) Any() bool {
	return b.Check.Any() || b.Check.NoLeaks || b.File != "" || b.Baseline != ""
}

// With reads the budget file and opens the baseline for the length of a call, so
// that a mistake in them shows before any work is done.
func (b *Budgets) With(use func() error) error {
	b.markdown, b.junit = newVerdictFile(b.Markdown), newVerdictFile(b.JUnit)
	if b.File != "" {
		if err := b.readFile(); err != nil {
			return console.UsageError{Err: err}
		}
	}
	validated := func() error {
		if err := b.Check.Validate(); err != nil {
			return console.UsageError{Err: err}
		}
		return use()
	}
	if b.Baseline == "" {
		return validated()
	}
	return files.WithRecording(b.Baseline, nil, func(baseline *model.Recording, ready func()) error {
		ready()
		b.Check.Baseline = baseline
		return validated()
	})
}

// readFile takes the budgets from File. Those that are already set override its own.
func (b *Budgets) readFile() error {
	file, err := settings.Open(b.File)
	if err != nil {
		return err
	}
	set, err := budgetfile.Read(file)
	given := b.Check.Set
	set.NoLeaks, set.MaxPeak.Amount = set.NoLeaks || given.NoLeaks, given.MaxPeak.Or(set.MaxPeak.Amount)
	if given.MaxGrowth.Given {
		set.MaxGrowth = given.MaxGrowth
	}
	if given.Tolerance.Given {
		set.Tolerance = given.Tolerance
	}
	b.Check.Set = set
	return err
}

// Judge holds a recording to the budgets, within a call of With. It gives the verdict to show, and
// writes it to the files that were asked for.
func (b *Budgets) Judge(
	recording *model.Recording, show func(*budget.Verdict, *diff.Overview) error,
) (budget.Outcome, error) {
	verdict, err := b.Check.Run(recording)
	if err != nil {
		return budget.Undecided, err
	}
	evidence, err := verdict.Evidence()
	return verdict.Outcome(), errors.Join(err, show(verdict, evidence),
		b.markdown.save(os.O_APPEND, ci.WriteMarkdown, verdict, evidence),
		b.junit.save(os.O_TRUNC, ci.WriteJUnit, verdict, evidence))
}

// The formats that only a verdict has.
const (
	Markdown text.Format = "markdown"
	JUnit    text.Format = "junit"
)

// Check says how a recording is judged, and how the verdict is printed.
type Check struct {
	Budgets Budgets
	Printing
}

// Print judges the recording at a path. A verdict that cannot be reached is an error too.
func (c *Check) Print(path string) (outcome budget.Outcome, err error) {
	err = c.Budgets.With(func() error {
		return files.WithRecording(path, nil, func(recording *model.Recording, ready func()) (err error) {
			var reason string
			outcome, err = c.Budgets.Judge(recording, func(verdict *budget.Verdict, evidence *diff.Overview) error {
				reason = verdict.WhyUndecided()
				return c.write(console.Stdout(ready), recording, verdict, evidence)
			})
			if err == nil && outcome == budget.Undecided {
				return errors.New("a budget could not be judged: " + reason)
			}
			return err
		})
	})
	return outcome, err
}

func (c *Check) write(w io.Writer, recording *model.Recording, verdict *budget.Verdict, evidence *diff.Overview) error {
	switch {
	case c.Format == Markdown:
		return ci.WriteMarkdown(w, verdict, evidence)
	case c.Format == JUnit:
		return ci.WriteJUnit(w, verdict, evidence)
	case c.Format == text.Plain && c.Table == "":
		return text.WriteVerdict(w, verdict, evidence, console.StyleFor(os.Stdout))
	}
	defer console.Warn(verdict.Warnings...)
	t := table.OfVerdict(verdict)
	if c.Table != "" && c.Table != table.Budgets {
		t = table.Build(c.Table, explain.Query{Recording: recording, At: explain.AtPeak})
	}
	return c.WriteTable(w, t)
}
