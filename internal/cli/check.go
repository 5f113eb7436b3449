package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/ci"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

type checkFlags struct {
	budgets       budgetFlags
	table, format string
	limit         int
}

func checkCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:     "check FILE",
		GroupID: groupRead,
		Short:   "Say whether a recording keeps to its budgets",
		Long: `Hold a recording to budgets. It exits with 0 if all hold, with 3 if one is broken,
and with 1 if one cannot be judged: because it matches nothing, or because data
is missing that could change the verdict. 'memcensus run' takes the same flags.`,
		Example: `  memcensus check tests.census --max-peak 500M --no-leaks
  memcensus check branch.census --baseline main.census --tolerance 3%
  memcensus check app.census --budget memory.toml --format markdown`,
		Args: oneFile,
		RunE: func(_ *cobra.Command, args []string) error { return flags.run(args[0]) },
	}
	flags.budgets.register(command)
	tables, formats := append([]string{table.Budgets}, table.Names()...), []string{"text", "json", "csv", "markdown", "junit"}
	addFlag(command, &flags.table, oneOf("table", tables), flagSpec{"table", "NAME", "", "print one table in place of the answer", tables})
	addFlag(command, &flags.format, oneOf("format", formats), flagSpec{"format", "FORMAT", "text", alternatives(formats), formats})
	addFlag(command, &flags.limit, parsePositive, flagSpec{name: "limit", placeholder: "N", usage: "print at most N rows"})
	return command
}

func (f *checkFlags) run(path string) error {
	if !f.budgets.any() {
		return usageError("give a budget: --max-peak SIZE, --max-growth SIZE, --no-leaks, --budget FILE or --baseline FILE")
	}
	if f.table != "" && (f.format == "markdown" || f.format == "junit") {
		return usageError("--format %s is for the verdict; leave out --table", f.format)
	}
	return f.budgets.with(func() error {
		return withRecording(path, nil, func(recording *model.Recording, ready func()) error {
			var why string
			outcome, err := f.budgets.judge(recording, &announcedWriter{os.Stdout, ready}, func(w io.Writer, report *budget.Verdict, evidence *diff.Overview) error {
				why = report.WhyUndecided()
				return f.writer(recording)(w, report, evidence)
			})
			switch {
			case outcome == budget.Broken:
				return exitError{codeBroken, err}
			case err == nil && outcome == budget.Undecided:
				return errors.New("a budget could not be judged: " + why)
			}
			return err
		})
	})
}

func (f *checkFlags) writer(recording *model.Recording) verdictWriter {
	return func(w io.Writer, report *budget.Verdict, evidence *diff.Overview) error {
		switch {
		case f.format == "markdown":
			return ci.WriteMarkdown(w, report, evidence)
		case f.format == "junit":
			return ci.WriteJUnit(w, report, evidence)
		case f.format == "text" && f.table == "":
			return text.WriteVerdict(w, report, evidence, styleFor(os.Stdout))
		}
		defer printWarnings(report.Warnings)
		t := table.OfVerdict(report)
		if f.table != "" && f.table != table.Budgets {
			t = table.Build(f.table, explain.Query{Recording: recording, At: explain.AtPeak})
		}
		return text.WriteTable(w, t.Limit(f.limit), text.Format(f.format))
	}
}
