package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/fleet"
	"github.com/memcensus/memcensus/internal/units"
)

const fleetRowsInText = 20

type fleetFlags struct {
	url    string
	query  fleet.Query
	labels labelFlags
	format text.Format
}

// fleetAnswer works out one table.
type fleetAnswer func(q fleet.Query, ctx context.Context) (*table.Table, error)

func fleetCommand() *cobra.Command {
	command := newFleetCommand(&cobra.Command{
		Use:     "fleet",
		GroupID: groupRead,
		Short:   "Ask ClickHouse about the memory of many hosts",
		Long: `Ask the ClickHouse that 'serve --clickhouse' writes to. By itself it lists the
largest programs, or with --paths the largest parts of their ledgers. Each figure
starts from a host's peak in the period, whose hours count whole.`,
		Example: `  memcensus fleet --clickhouse http://db:8123
  memcensus fleet --paths --program shop --since 1d
  memcensus fleet outliers --label region=eu
  memcensus fleet change version=1.2 version=1.3 --since 7d --paths
  memcensus fleet change --ago 7d`,
		Args: cobra.NoArgs,
	}, func(*cobra.Command, []string) (fleetAnswer, error) { return fleet.Query.Largest, nil })
	command.AddCommand(newFleetCommand(&cobra.Command{Use: "outliers", Short: "List the hosts that use far more than the others", Args: cobra.NoArgs},
		func(*cobra.Command, []string) (fleetAnswer, error) { return fleet.Query.Outliers, nil }), fleetChangeCommand(), fleetSchemaCommand())
	return command
}

func newFleetCommand(command *cobra.Command, choose func(*cobra.Command, []string) (fleetAnswer, error)) *cobra.Command {
	f := &fleetFlags{}
	command.Flags().StringVar(&f.url, "clickhouse", "", "the server's `URL`, as http://HOST:8123/DATABASE (default $"+clickhouseVariable+")")
	addFlag(command, &f.query.From, parsePast, flagSpec{name: "since", placeholder: "WHEN", initial: "1h", usage: "from this long ago, or from a date such as 2026-01-31"})
	addFlag(command, &f.query.To, parseEnd, flagSpec{name: "until", placeholder: "WHEN", initial: "now", usage: "and up to then"})
	command.Flags().StringVar(&f.query.Program, "program", "", "only the program `NAME`")
	f.labels.register(command, "only hosts with the label `NAME=VALUE` (may be repeated)")
	command.Flags().BoolVar(&f.query.ByPath, "paths", false, "by the ledger's paths, in place of whole programs")
	addFormatFlag(command, &f.format)
	addFlag(command, &f.query.Limit, parsePositive, flagSpec{name: "limit", placeholder: "N", usage: "print at most N rows"})
	command.RunE = func(command *cobra.Command, args []string) error {
		answer, err := choose(command, args)
		if err = cmp.Or(err, f.labels.check()); err != nil {
			return err
		}
		return f.print(command.Context(), answer)
	}
	return command
}

// parseEnd takes a date for the whole of that day.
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

func (f *fleetFlags) print(ctx context.Context, answer fleetAnswer) (err error) {
	f.url = cmp.Or(f.url, os.Getenv(clickhouseVariable))
	if f.url == "" {
		return usageError("say where ClickHouse is: --clickhouse http://HOST:8123, or set %s", clickhouseVariable)
	} else if f.query.From.After(f.query.To) {
		return usageError("the period would end before it begins; give a --since that lies before --until")
	}
	f.query.Client, err = newClickHouse(f.url)
	if err != nil {
		return err
	}
	cutsRows := f.format == text.Plain && f.query.Limit == 0
	f.query.Labels = f.labels
	if cutsRows {
		f.query.Limit = fleetRowsInText + 1
	}
	done := showProgress(func() string { return "asking ClickHouse" })
	t, err := answer(f.query, ctx)
	done()
	if err != nil {
		return err
	} else if cutsRows {
		return text.WriteFirstRows(os.Stdout, t, fleetRowsInText)
	}
	return text.WriteTable(os.Stdout, t, f.format)
}

func fleetChangeCommand() *cobra.Command {
	var ago time.Duration
	command := newFleetCommand(&cobra.Command{Use: "change [LABEL_BEFORE LABEL_AFTER]", Short: "Compare two versions, or two periods"},
		func(_ *cobra.Command, labels []string) (fleetAnswer, error) {
			if len(labels) != 2 && (len(labels) != 0 || ago == 0) || ago > 0 && ago < time.Hour {
				return nil, usageError("give two labels, such as version=1.2 version=1.3, or --ago with 1h or more")
			}
			return func(q fleet.Query, ctx context.Context) (*table.Table, error) {
				// The two periods must share no hour.
				if earliest := q.To.Truncate(time.Hour).Add(time.Hour - ago.Truncate(time.Hour)); ago > 0 && q.From.Before(earliest) {
					q.From = earliest
				}
				before := q.Selection
				before.From, before.To = q.From.Add(-ago), q.To.Add(-ago)
				if len(labels) == 2 {
					before.Labels, q.Labels = slices.Concat(q.Labels, labels[:1]), slices.Concat(q.Labels, labels[1:])
				}
				return q.Change(ctx, before)
			}, labelFlags(labels).check()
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
	command.Flags().StringVar(&cluster, "cluster", "", "shard by host over the cluster `NAME`; run the statements on each of its servers")
	return command
}
