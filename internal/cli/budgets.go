package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/format/budgetfile"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/ci"
)

// codeBroken is the exit code for a broken budget.
const codeBroken = 3

// budgetFlags are those that check and run share.
type budgetFlags struct {
	check           budget.Check
	file, baseline  string
	markdown, junit verdictFile
}

// verdictWriter writes a verdict in one form.
type verdictWriter func(io.Writer, *budget.Verdict, *diff.Overview) error

func fromText[T any, P interface {
	*T
	UnmarshalText([]byte) error
}](text string) (value T, err error) {
	return value, P(&value).UnmarshalText([]byte(text))
}

func (f *budgetFlags) register(command *cobra.Command) {
	flags := command.Flags()
	addFlag(command, &f.check.MaxPeak, fromText[budget.Size], flagSpec{name: "max-peak", placeholder: "SIZE", usage: "the most that the footprint may reach"})
	addFlag(command, &f.check.MaxGrowth, fromText[budget.Portion], flagSpec{name: "max-growth", placeholder: "SIZE", usage: "the most that it may grow, or a percentage"})
	flags.BoolVar(&f.check.NoLeaks, "no-leaks", false, "allow no leak; under run, force the garbage collections that settle it")
	flags.StringVar(&f.file, "budget", "", "read budgets by process and path from the TOML `FILE`")
	flags.StringVar(&f.baseline, "baseline", "", "allow no higher peak than in the recording `FILE`")
	addFlag(command, &f.check.Tolerance, fromText[budget.Portion], flagSpec{name: "tolerance", placeholder: "SIZE", usage: "how far above the baseline it may be, or a percentage (default 5%)"})
	addMomentFlag(command, &f.check.From, "from", "measure growth from this moment")
	addMomentFlag(command, &f.check.To, "to", "and up to this one")
	flags.BoolVar(&f.check.AllowGaps, "allow-gaps", false, "let a budget hold although data is missing")
	flags.StringVar(&f.markdown.path, "markdown", "", "add the verdict to the end of `FILE`, as Markdown")
	flags.StringVar(&f.junit.path, "junit", "", "write the verdict to `FILE`, as JUnit XML")
	addArgumentsFlag(command, &f.check.WithArguments, "in the verdict, call processes by their whole titles")
}

func (f *budgetFlags) any() bool {
	return f.check.Any() || f.check.NoLeaks || f.file != "" || f.baseline != ""
}

// with reads the budget file and opens the baseline for the length of a call, so
// that a mistake in them shows before any work is done.
func (f *budgetFlags) with(use func() error) error {
	if !f.any() && f.markdown.path+f.junit.path != "" {
		return usageError("there is no budget to report on; add --max-peak SIZE, for example")
	}
	f.markdown.locate()
	f.junit.locate()
	if f.file != "" {
		if err := f.readFile(); err != nil {
			return exitError{codeUsage, err}
		}
	}
	validated := func() error {
		if err := f.check.Validate(); err != nil {
			return exitError{codeUsage, err}
		}
		return use()
	}
	if f.baseline == "" {
		return validated()
	}
	return withRecording(f.baseline, nil, func(baseline *model.Recording, ready func()) error {
		ready()
		f.check.Baseline = baseline
		return validated()
	})
}

// readFile lets flags override the file's own limits.
func (f *budgetFlags) readFile() error {
	file, err := settings.Open(f.file)
	if err != nil {
		return err
	}
	set, err := budgetfile.Read(file)
	given := f.check.Set
	set.NoLeaks, set.MaxPeak.Amount = set.NoLeaks || given.NoLeaks, given.MaxPeak.Or(set.MaxPeak.Amount)
	if given.MaxGrowth.Given {
		set.MaxGrowth = given.MaxGrowth
	}
	if given.Tolerance.Given {
		set.Tolerance = given.Tolerance
	}
	f.check.Set = set
	return err
}

// judge writes the verdict to out and to the files that were asked for.
func (f *budgetFlags) judge(recording *model.Recording, out io.Writer, write verdictWriter) (budget.Outcome, error) {
	report, err := f.check.Run(recording)
	if err != nil {
		return budget.Undecided, err
	}
	evidence, err := report.Evidence()
	return report.Outcome(), errors.Join(err, write(out, report, evidence),
		f.markdown.save(os.O_APPEND, ci.WriteMarkdown, report, evidence), f.junit.save(os.O_TRUNC, ci.WriteJUnit, report, evidence))
}
