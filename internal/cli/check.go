package cli

import (
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/table"
)

func checkCommand() *cobra.Command {
	var check report.Check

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
		RunE: func(_ *cobra.Command, args []string) error {
			if !check.Budgets.Any() {
				const choices = "--max-peak SIZE, --max-growth SIZE, --no-leaks, --budget FILE or --baseline FILE"
				return console.Usagef("give a budget: %s", choices)
			}
			if check.Table != "" && (check.Format == report.Markdown || check.Format == report.JUnit) {
				return console.Usagef("--format %s is for the verdict; leave out --table", check.Format)
			}
			outcome, err := check.Print(args[0])
			if outcome == budget.Broken {
				return exitError{codeBroken, err}
			}
			return err
		},
	}
	addBudgetFlags(command, &check.Budgets)
	addTableFlag(command, &check.Table, append([]string{table.Budgets}, table.Names()...))
	addChoiceFlag(command, &check.Format, "format", "format FORMAT=text", "%s", "text", "json", "csv", "markdown", "junit")
	addLimitFlag(command, &check.Limit)
	return command
}
