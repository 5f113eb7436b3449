package measure

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
)

// symbolWait is how long the answer waits for downloads, once the recording is complete.
const symbolWait = 15 * time.Second

var errNotWaited = errors.New("their download was not finished in time (`memcensus report` waits for it)")

// openSymbols lets the profilers start the downloads that their stacks need.
func (c *Config) openSymbols() *files.Symbols {
	heap := c.Recorder.Options.Heap
	if heap == nil {
		return files.NewSymbols(nil)
	}
	symbols := files.NewSymbols(heap.DebugDirs)
	heap.Servers = symbols.Servers
	return symbols
}

// named reads the finished file back, with the symbols that have come since it was written.
func (r *fileRecording) named() (*model.Recording, error) {
	recording, err := r.file.Recording()
	if err != nil {
		return nil, err
	}
	if r.symbolsDue.IsZero() {
		r.symbolsDue = time.Now().Add(symbolWait)
	}
	return r.symbols.Named(recording, func() {
		ctx, cancel := context.WithDeadlineCause(context.Background(), r.symbolsDue, errNotWaited)
		defer cancel()
		r.symbols.Wait(ctx)
	}), nil
}

// namedSource is a growing recording whose dumps have the symbols that have come by the time they are loaded.
type namedSource struct {
	*census.Growing
	symbols *files.Symbols

	mutex       sync.Mutex
	bare, named *model.Recording
}

func (s *namedSource) Recording() (*model.Recording, error) {
	bare, err := s.Growing.Recording()
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if bare != s.bare {
		s.bare, s.named = bare, s.symbols.Named(bare, func() {})
	}
	return s.named, nil
}
