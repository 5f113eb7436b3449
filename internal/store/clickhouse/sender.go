package clickhouse

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/memcensus/memcensus/internal/model"
)

// batchRows stays far below the million at which ClickHouse splits an insert.
const batchRows = 100_000

// Sender stores each dump once. It stores no cursor of its own: before the first row,
// and after any failure, a new Sender asks ClickHouse how far each recording has come.
// So it does not matter who was killed, or when.
type Sender struct {
	client *Client
	host   string
	// next holds, for each table and recording, the first dump that it lacks.
	next    [len(sentTables)]map[uint64]int
	batches [len(sentTables)]batch
	// Sent counts the dumps that ClickHouse has confirmed.
	Sent int
}

type batch struct {
	bytes.Buffer
	packer *gzip.Writer
	rows   int
}

// NewSender returns the Sender for a host's recordings that began at or after a time.
// It makes the tables if the server has none.
func NewSender(ctx context.Context, client *Client, host string, since time.Time) (*Sender, error) {
	s := &Sender{client: client, host: host}
	err := s.askProgress(ctx, since)
	if errors.Is(err, ErrNoTables) {
		err = client.CreateTables(ctx)
		if err == nil {
			err = s.askProgress(ctx, since)
		}
	}
	return s, err
}

func day(moment time.Time) string { return moment.UTC().Format(time.DateOnly) }

func (s *Sender) askProgress(ctx context.Context, since time.Time) error {
	// The views are made last, so the last of them shows that the schema is whole.
	if err := s.client.Exec(ctx, "SELECT 1 FROM "+s.client.Table(Ledger+"_to_peaks")+" LIMIT 0"); err != nil {
		return err
	}
	for i, table := range sentTables {
		type progress struct {
			Recording uint64
			Last      int
		}
		rows, err := Select[progress](ctx, s.client, fmt.Sprintf(
			"SELECT recording, max(dump) AS last FROM %s WHERE host = %s AND started >= %s GROUP BY recording",
			s.client.Table(table), Quote(s.host), Quote(day(since))))
		if err != nil {
			return err
		}
		s.next[i] = map[uint64]int{}
		for _, row := range rows {
			s.next[i][row.Recording] = row.Last + 1
		}
	}
	return nil
}

// Add takes the dumps of a recording that ClickHouse lacks. After an error the
// Sender is of no further use.
//
// id tells the recording from others of the same host and start, and is stored only as a hash.
// It must not change with how much of the program's name is shown.
func (s *Sender) Add(ctx context.Context, id, program string, recording *model.Recording) error {
	info := &recording.Info
	a := rowKey{Started: day(info.Start), Host: s.host, Program: program, Labels: append([]string{}, info.Labels...)}
	// A recording that --keep has trimmed numbers its dumps anew.
	a.Recording = model.NodeID(fmt.Sprint(s.host, "\x00", id, "\x00", info.Start.UnixNano(), info.KeptFrom))
	// Its row in Dumps is the last that a dump gets.
	const dumps = len(sentTables) - 1
	for a.Dump = s.next[dumps][a.Recording]; a.Dump < len(recording.Dumps); a.Dump++ {
		totals := &recording.Dumps[a.Dump]
		s.next[dumps][a.Recording] = a.Dump + 1
		if totals.Partial || totals.Footprint == 0 {
			continue
		}
		a.Time = info.Start.Add(totals.Time).Unix()
		var rows [len(sentTables)][]any
		rows[dumps] = []any{dumpRow{
			a, totals.Trigger, totals.Detail.String(), totals.Footprint, totals.FileBacked.Pointer(),
			totals.Processes, totals.Missing,
		}}
		// A lighter dump's ledger has other rows. One that is damaged still has its totals.
		if totals.Detail == model.Detailed {
			if dump, err := recording.Load(a.Dump); err == nil {
				rows[0], rows[1] = ledgerRows(a, dump), stackRows(a, dump)
			}
		}
		full := false
		for i := range sentTables {
			if i == dumps || a.Dump >= s.next[i][a.Recording] {
				s.batches[i].add(rows[i])
			}
			full = full || s.batches[i].rows >= batchRows
		}
		if full {
			if err := s.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *batch) add(rows []any) {
	for _, row := range rows {
		b.rows++
		if b.packer == nil {
			b.packer, _ = gzip.NewWriterLevel(b, gzip.BestSpeed) // the level is valid
		}
		_ = json.NewEncoder(b.packer).Encode(row) // plain data, into memory
	}
}

// Flush sends what has been added.
func (s *Sender) Flush(ctx context.Context) error {
	for i, table := range sentTables {
		b := &s.batches[i]
		if b.rows == 0 {
			continue
		}
		_ = b.packer.Close()
		if err := s.client.insert(ctx, table, b.Bytes()); err != nil {
			return err
		}
		if table == Dumps {
			s.Sent += b.rows
		}
		*b = batch{}
	}
	return nil
}
