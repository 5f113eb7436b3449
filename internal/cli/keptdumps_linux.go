package cli

import (
	"context"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// keptHeapDumps is a model.Sink that guards the first heap dump of a recording as the recording
// itself is guarded. With --heap-dump, nobody is there to take it away in time.
type keptHeapDumps struct {
	model.Sink
	quiet bool

	stop     context.CancelFunc
	checking sync.WaitGroup
}

// Event implements model.Sink.
func (k *keptHeapDumps) Event(event model.Event) {
	k.Sink.Event(event)
	if event.Kind != model.EventHeapDump || k.stop != nil {
		return
	}
	opened, err := untrusted.Open("", event.Name)
	if err != nil {
		return
	}
	file := newOutputFile(opened, event.Name)
	file.quiet = k.quiet
	ctx, stop := context.WithCancel(context.Background())
	k.stop = stop
	// A copy of gigabytes must not hold up the polls.
	k.checking.Go(func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-ticks:
				_ = file.Check() // it has no error of its own
			case <-ctx.Done():
			}
		}
		if err := file.finish(); err != nil {
			complain(err)
		}
	})
}

func (k *keptHeapDumps) finish() {
	if k.stop != nil {
		k.stop()
		k.checking.Wait()
	}
}
