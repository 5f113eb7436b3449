package recorder

import (
	"context"
	"time"

	"github.com/memcensus/memcensus/internal/source"
)

// Controller is what `ctl` and the viewer ask of a running recording. Recorder and
// AppRecorder implement it.
type Controller interface {
	Status() Status
	Dump(Request) (Result, error)
	Mark(name string) (time.Duration, error)
	Track(TrackRequest) (source.TrackResult, time.Duration, error)
	CollectGarbage(CollectionRequest) ([]Capture, error)
	DumpHeap(HeapDumpRequest) (Capture, error)
	Capture(ctx context.Context, id int, wait bool) (Capture, error)
}
