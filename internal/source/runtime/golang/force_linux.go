package golang

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// longAgo is before any reading of the monotonic clock, by more than the runtime's two minutes.
const longAgo = -int64(time.Hour)

var _ source.Forcer = (*process)(nil)

// CanForce implements source.Forcer, for a process whose counters have added up.
func (p *process) CanForce() bool { return p.systemAt.Load() != 0 }

// ForceCollection implements source.Forcer. The runtime collects once two minutes have passed
// since it last did, so this backdates that moment. Nothing else reads the word, and the
// collection overwrites it. Under GOGC=off it stays, and has no effect.
func (p *process) ForceCollection(ctx context.Context) error {
	// The collector's workers may need another thread, and the runtime dies if it gets none.
	if err := headroom.CheckThread(p.target.Info().PID, 0); err != nil {
		return err
	}
	system := p.systemAt.Load()
	if system == 0 {
		return errUnrecognized
	}
	mem, err := target.OpenWritable(p.target)
	if err != nil {
		return err
	}
	defer mem.Close()
	m := reader{ctx, mem}
	const count, last = 0, lastCollection - collectionCount
	read := func() (words, error) { return m.words(system+wordSize*collectionCount, last+1) }
	before, err := read()
	if err != nil {
		return err
	}
	switch when := int64(before.at(last)); {
	case when == longAgo:
		return errors.New("it has not made the last one; run it without GOGC=off")
	case when < 0 || when != 0 && when < int64(time.Millisecond):
		return errUnrecognized
	}
	when := longAgo
	backdated := binary.LittleEndian.AppendUint64(nil, uint64(when))
	if _, err := mem.WriteAt(backdated, int64(system+wordSize*lastCollection)); err != nil {
		return errors.New("its memory may not be written")
	}
	source.AwaitCollection(ctx, func() bool {
		now, err := read()
		return err != nil || now.at(count) != before.at(count)
	})
	return nil
}
