package measure

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/units"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// keptHeapDump is a model.Sink that protects the first heap dump of a recording from being deleted,
// as the recording itself is. With --heap-dump, nobody is there to take it away in time.
type keptHeapDump struct {
	model.Sink
	quiet bool
	// announces is true if a line on standard error is to name the file.
	announces bool

	// stop ends the protection, and leaves the file under a name that exists. It is nil until there is a file.
	stop func()
}

// Event implements model.Sink.
func (k *keptHeapDump) Event(event model.Event) {
	k.Sink.Event(event)
	if event.Kind != model.EventHeapDump || k.stop != nil {
		return
	}
	opened, err := untrusted.Open("", event.Name)
	if err != nil {
		return
	}
	info, statErr := opened.Stat()
	file := files.Adopt(opened, event.Name)
	file.Quiet = k.quiet

	// A copy of gigabytes must not hold up the polls.
	k.stop = InBackground(context.Background(), func(ctx context.Context) {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-ticks:
				_ = file.Check() // it has no error of its own
			case <-ctx.Done():
			}
		}
		if err := file.Finish(); err != nil {
			console.Notef("%v", err)
		} else if k.announces && statErr == nil {
			fmt.Fprintf(os.Stderr, "Wrote %s (%s).\n", text.Safe(file.Path()), units.Bytes(info.Size()))
		}
	})
}
