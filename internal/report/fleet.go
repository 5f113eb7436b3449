package report

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/fleet"
)

// fleetRowsInText is how many rows of an answer are printed as text, unless there is a limit.
const fleetRowsInText = 20

// Fleet says which hosts a question is about, and how its answer is printed.
type Fleet struct {
	// URL is that of ClickHouse.
	URL    string
	Query  fleet.Query
	Format text.Format
}

// Print asks ClickHouse a question, and prints the table.
func (f *Fleet) Print(ctx context.Context, ask Question) (err error) {
	query := f.Query
	query.Client, err = clickhouse.NewClient(f.URL)
	if err != nil {
		return console.UsageError{Err: err}
	}
	cutsRows := f.Format == text.Plain && query.Limit == 0
	if cutsRows {
		query.Limit = fleetRowsInText + 1
	}
	done := console.Progress("asking ClickHouse")
	t, err := ask(query, ctx)
	done()
	if err != nil {
		return err
	} else if cutsRows {
		return text.WriteFirstRows(os.Stdout, t, fleetRowsInText)
	}
	return text.WriteTable(os.Stdout, t, f.Format)
}

// Question is a function that works out one table about a fleet, as the methods of fleet.Query do.
type Question func(fleet.Query, context.Context) (*table.Table, error)

// Change returns the Question of what has changed since the same period some time ago, or from the
// first of two labels to the second, or both.
func Change(ago time.Duration, labels []string) Question {
	return func(q fleet.Query, ctx context.Context) (*table.Table, error) {
		// The two periods must share no hour.
		earliest := q.To.Truncate(time.Hour).Add(time.Hour - ago.Truncate(time.Hour))
		if ago > 0 && q.From.Before(earliest) {
			q.From = earliest
		}
		before := q.Selection
		before.From, before.To = q.From.Add(-ago), q.To.Add(-ago)
		if len(labels) == 2 {
			before.Labels, q.Labels = slices.Concat(q.Labels, labels[:1]), slices.Concat(q.Labels, labels[1:])
		}
		return q.Change(ctx, before)
	}
}
