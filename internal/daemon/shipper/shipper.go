// Package shipper sends the recordings of an archive to ClickHouse as they grow. The
// archive is the queue: what cannot be sent waits there, within its limit.
package shipper

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/archive"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
)

const (
	// After a round it pauses for readFactor times as long as it read recordings, which keeps that to a
	// hundredth of a core; but for at most maxPausePeriods, and maxPause.
	readFactor      = 100
	maxPausePeriods = 10
	maxPause        = 10 * time.Minute
	// maxBackoffPeriods is the longest wait after failures.
	maxBackoffPeriods = 8
	// lastRoundTimeout is how long the end of `serve` waits for ClickHouse.
	lastRoundTimeout = 5 * time.Second
)

// Counts are the statistics of a Shipper.
type Counts struct {
	SentDumps, Failures int64
	// WaitingBytes is the part of the archive that is not known to be in ClickHouse.
	WaitingBytes int64
	// Dropped counts what was deleted, or was unreadable, before it was sent.
	DroppedRecordings, DroppedBytes int64
}

// Shipper sends one archive to one server. It is safe for concurrent use.
type Shipper struct {
	// WithArguments lets the names of programs keep their arguments. Set it before Run.
	WithArguments bool

	archive *archive.Archive
	client  *clickhouse.Client
	host    string
	failed  func(error)

	// sender is nil until ClickHouse has said what it holds.
	sender *clickhouse.Sender

	mutex  sync.Mutex
	sent   map[key]int64 // the size that a recording had when it was last sent
	counts Counts
}

type key struct{ program, id string }

func keyOf(entry *archive.Entry) key { return key{entry.Program, entry.ID()} }

// New returns a Shipper that calls failed with the error of each round that fails.
func New(from *archive.Archive, to *clickhouse.Client, host string, failed func(error)) *Shipper {
	s := &Shipper{archive: from, client: to, host: host, failed: failed, sent: map[key]int64{}}
	from.OnDelete(s.forget)
	return s
}

func (s *Shipper) forget(entry archive.Entry) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if unsent := entry.Size - s.sent[keyOf(&entry)]; unsent > 0 {
		s.counts.DroppedRecordings++
		s.counts.DroppedBytes += unsent
	}
	delete(s.sent, keyOf(&entry))
}

// Counts returns the statistics so far.
func (s *Shipper) Counts() Counts {
	entries := s.archive.Entries("")
	s.mutex.Lock()
	defer s.mutex.Unlock()
	counts := s.counts
	for _, entry := range entries {
		counts.WaitingBytes += max(0, entry.Size-s.sent[keyOf(&entry)])
	}
	return counts
}

// Run sends a batch every period, or less often if that is costly or fails. Once ctx
// is done it tries a last one.
func (s *Shipper) Run(ctx context.Context, period time.Duration) {
	for backoff := period; ctx.Err() == nil; {
		reading, err := s.round(ctx)
		backoff = min(2*backoff, maxBackoffPeriods*period)
		if err == nil {
			backoff = period
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(backoff, min(readFactor*reading, maxPausePeriods*period, maxPause))):
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRoundTimeout)
	defer cancel()
	_, _ = s.round(ctx)
}

// round sends all that has been added, and returns how long it took to read the files.
func (s *Shipper) round(ctx context.Context) (reading time.Duration, err error) {
	entries := s.archive.Entries("")
	if len(entries) == 0 {
		return 0, nil
	}
	if s.sender == nil {
		s.sender, err = clickhouse.NewSender(ctx, s.client, s.host, entries[0].Start)
	}
	added := map[key]int64{}
	for i := 0; i < len(entries) && err == nil; i++ {
		s.mutex.Lock()
		isSent := s.sent[keyOf(&entries[i])] >= entries[i].Size
		s.mutex.Unlock()
		if !isSent {
			err = s.add(ctx, entries[i], added, &reading)
		}
	}
	if err == nil {
		err = s.sender.Flush(ctx)
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.counts.SentDumps, s.sender.Sent = s.counts.SentDumps+int64(s.sender.Sent), 0
	if err != nil {
		// The insert may or may not have arrived, and the next sender asks.
		s.sender = nil
		if !errors.Is(ctx.Err(), context.Canceled) {
			s.counts.Failures++
			s.failed(err)
		}
		return reading, err
	}
	maps.Copy(s.sent, added)
	return reading, nil
}

func (s *Shipper) add(ctx context.Context, entry archive.Entry, added map[key]int64, reading *time.Duration) error {
	defer func(began time.Time) { *reading += time.Since(began) }(time.Now())
	file, entry, err := s.archive.OpenFile(entry.Program, entry.ID())
	if errors.Is(err, archive.ErrNotFound) {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	added[keyOf(&entry)] = entry.Size
	var recording *model.Recording
	if err == nil {
		defer file.Close()
		recording, err = census.Read(file, entry.Size)
	}
	if err != nil {
		s.forget(entry)
		return nil //nolint:nilerr // it is counted as dropped
	}
	// The recording may be from an earlier release, or from before the settings changed.
	recording, name := recording.Rewritten(secret.Masker{}), entry.Program
	if !s.WithArguments {
		name = program.ShortProgram(name, recording)
	}
	return s.sender.Add(ctx, entry.Program, name, recording)
}
