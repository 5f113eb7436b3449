package allocator

import (
	"cmp"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	// A pass is taken at once if at most one part in slightDoubt of the heap made no sense. Failing
	// that, the best pass over a changing heap is taken if it is one part in tolerableDoubt.
	slightDoubt    = 50
	tolerableDoubt = 5
	// maxPasses is lower than the attempts at one part of a heap, since a pass reads all of it.
	maxPasses = 4
	// maxWatched bounds the structures that are read a second time.
	maxWatched = 1 << 16
	// mappedSinceSlack is how much the target may have mapped since its mappings were read.
	mappedSinceSlack = 1 << 30
)

// watched is a structure as a pass first saw it.
type watched struct {
	address, size uint64
	checksum      uint32
}

// Watch remembers a structure that changes when the heap is used. If it has by the end of the pass,
// the sizes are an estimate.
func (t *Tally) Watch(address uint64, content []byte) {
	if len(t.watched) < maxWatched {
		t.watched = append(t.watched, watched{address, uint64(len(content)), crc32.ChecksumIEEE(content)})
	}
}

// Doubt notes a part of the heap that makes no sense, because it is changing or corrupt. Any other
// error ends the pass.
func (t *Tally) Doubt(size uint64, why error) {
	if !errors.As(why, new(Damage)) {
		t.err = cmp.Or(t.err, why)
		return
	}
	t.doubtful += min(size, maxAddress-t.doubtful)
	t.damage = cmp.Or(t.damage, why)
}

// hasChanged reads the watched structures again.
func (t *Tally) hasChanged() bool {
	t.Forget()
	return slices.ContainsFunc(t.watched, func(w watched) bool {
		content, err := t.At(w.address, w.size)
		return err != nil || crc32.ChecksumIEEE(content) != w.checksum
	})
}

// Settle makes passes over a heap until nearly all of one makes sense. Damage is reported only if it is
// found twice in the same place.
func (w *Walk) Settle(pass func(*Tally) error) (Usage, error) {
	var best *Tally
	var previous error
	for range min(w.Attempts, maxPasses) {
		t := w.newTally()
		err := cmp.Or(w.Context.Err(), pass(t), t.err)
		switch {
		case err != nil && !errors.As(err, new(Damage)):
			return Usage{}, err
		case err != nil:
		case t.doubtful <= t.Resident()/slightDoubt:
			t.IsEstimate = t.IsEstimate || t.doubtful > 0 || t.hasChanged()
			return t.usage(), nil
		case t.doubtful <= t.Resident()/tolerableDoubt && (best == nil || t.doubtful < best.doubtful):
			best = t
		}
		err = cmp.Or(err, t.damage)
		if errors.Is(err, previous) && !t.IsEstimate && !t.hasChanged() {
			return Usage{}, err
		}
		previous = err
	}
	if best == nil {
		return Usage{}, ErrChanged
	}
	best.IsEstimate = true
	return best.usage(), nil
}

func (w *Walk) newTally() *Tally {
	t := &Tally{Reader: w.NewReader(), walk: w, classes: map[uint64]*model.SizeClass{}, room: mappedSinceSlack}
	for i := range w.Maps {
		t.room += w.Maps[i].Size
	}
	return t
}

// confirm measures a heap, and repeats an estimate until two in a row agree. Blocks that move past the
// reader are counted twice or never, and most of all while the heap changes its shape.
func (w *Walk) confirm(walker Walker) (Usage, error) {
	const agreementDivisor = 100
	usage, err := walker.Measure(w)
	repeats := min(w.Attempts, maxPasses) - 1
	w.Attempts = min(w.Attempts, scheduledAttempts)
	for ; repeats > 0 && err == nil && usage.IsEstimate; repeats-- {
		next, failure := walker.Measure(w)
		if failure != nil {
			break
		}
		difference := max(next.Live, usage.Live) - min(next.Live, usage.Live)
		usage = next
		if difference <= next.Live/agreementDivisor {
			break
		}
	}
	return usage, err
}
