package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/table/fleet"
	"github.com/memcensus/memcensus/internal/units"
)

const clickhouseVariable = "MEMCENSUS_CLICKHOUSE"

func fleetCommand() *cobra.Command {
	command := newFleetCommand(&cobra.Command{
		Use:     "fleet",
		GroupID: groupRead,
		Short:   "Ask ClickHouse about the memory of many hosts",
		Long: `Ask the ClickHouse that 'serve --clickhouse' writes to. By itself it lists the
largest programs, or with --paths the largest parts of their ledgers. Each value
starts from a host's peak in the period, whose hours count whole.`,
		Example: `  memcensus fleet --clickhouse http://db:8123
  memcensus fleet --paths --program shop --since 1d
  memcensus fleet outliers --label region=eu
  memcensus fleet change version=1.2 version=1.3 --since 7d --paths
  memcensus fleet change --ago 7d`,
		Args: cobra.NoArgs,
	}, func([]string) (report.Question, error) { return fleet.Query.Largest, nil })
	outliers := newFleetCommand(&cobra.Command{
		Use: "outliers", Short: "List the hosts that use far more than the others", Args: cobra.NoArgs,
	}, func([]string) (report.Question, error) { return fleet.Query.Outliers, nil })
	command.AddCommand(outliers, fleetChangeCommand(), fleetSchemaCommand())
	return command
}

// newFleetCommand gives a command the flags of a question, which choose picks by the arguments.
func newFleetCommand(command *cobra.Command, choose func(args []string) (report.Question, error)) *cobra.Command {
	var f report.Fleet
	flags, query := command.Flags(), &f.Query
	// It is plain text, since a flag that fails to parse is repeated in the error, password and all.
	flags.StringVar(&f.URL, "clickhouse", "",
		"the server's `URL`, as http://HOST:8123/DATABASE (default $"+clickhouseVariable+")")
	addFlag(command, &query.From, parsePast, "since WHEN=1h", "from this long ago, or from a date such as 2026-01-31")
	addFlag(command, &query.To, parseEnd, "until WHEN=now", "and up to then")
	flags.StringVar(&query.Program, "program", "", "only the program `NAME`")
	addLabelFlag(command, &query.Labels, "only hosts with the label `NAME=VALUE` (may be repeated)")
	flags.BoolVar(&query.ByPath, "paths", false, "by the ledger's paths, in place of whole programs")
	addFormatFlag(command, &f.Format)
	addLimitFlag(command, &query.Limit)
	command.RunE = func(command *cobra.Command, args []string) error {
		f.URL = cmp.Or(f.URL, os.Getenv(clickhouseVariable))
		question, err := choose(args)
		switch {
		case err != nil:
			return err
		case f.URL == "":
			return console.Usagef("say where ClickHouse is: --clickhouse http://HOST:8123, or set %s",
				clickhouseVariable)
		case query.From.After(query.To):
			return console.Usagef("the period would end before it begins; give a --since that lies before --until")
		}
		return f.Print(command.Context(), question)
	}
	return command
}

// parseEnd is parsePast for the end of a period. It takes a date for the whole of that day.
func parseEnd(text string) (time.Time, error) {
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return day.AddDate(0, 0, 1).Add(-time.Second), nil
	}
	return parsePast(text)
}

func parsePast(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02 15:04", time.DateTime} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	ago, err := units.ParseTime(strings.Replace(text, "now", "0s", 1))
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is neither a time ago, such as 6h, nor a date, such as 2026-01-31", text)
	}
	return time.Now().Add(-ago), nil
}

func fleetChangeCommand() *cobra.Command {
	var ago time.Duration
	command := newFleetCommand(&cobra.Command{
		Use: "change [LABEL_BEFORE LABEL_AFTER]", Short: "Compare two versions, or two periods",
	}, func(labels []string) (report.Question, error) {
		if len(labels) != 2 && (len(labels) != 0 || ago == 0) || ago > 0 && ago < time.Hour {
			return nil, console.Usagef("give two labels, such as version=1.2 version=1.3, or --ago with 1h or more")
		}
		return report.Change(ago, labels), checkLabels(labels)
	})
	addTimeFlag(command, &ago, "ago", "compare with the same period this much earlier")
	return command
}

func fleetSchemaCommand() *cobra.Command {
	var database, cluster string
	command := &cobra.Command{
		Use:   "schema",
		Short: "Print the statements that make the tables",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println(strings.Join(clickhouse.Schema(database, cluster), ";\n\n") + ";")
			return err
		},
	}
	command.Flags().StringVar(&database, "database", clickhouse.DefaultDatabase, "the database's `NAME`")
	command.Flags().StringVar(&cluster, "cluster", "",
		"shard by host over the cluster `NAME`; run the statements on each of its servers")
	return command
}
