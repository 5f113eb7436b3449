package memcensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"weak"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// The protocol's words for two failures.
const (
	failureTimeout = "timeout"
	failureSkipped = "skipped"
)

// call is one provider's part in one answer.
type call struct {
	*registration
	buffer  *wire.Line
	section *wire.Section
	failure string // empty after success; valid once the call has reported back
}

// spareBuffer keeps a provider's last buffer, which has the right size for its
// next report, until the next garbage collection.
type spareBuffer struct {
	mu     sync.Mutex
	buffer weak.Pointer[wire.Line]
}

func (s *spareBuffer) take() *wire.Line {
	s.mu.Lock()
	defer s.mu.Unlock()
	buffer := s.buffer.Value()
	s.buffer = weak.Pointer[wire.Line]{}
	if buffer == nil {
		return new(wire.Line)
	}
	return buffer
}

func (s *spareBuffer) put(buffer *wire.Line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer = weak.Make(buffer)
}

// runAll runs the providers side by side and sends each one's section as soon as
// it is ready. It returns by the end of ctx, whatever they do.
func runAll(ctx context.Context, list []*registration, r request, send func(wire.Line)) {
	finished := make(chan *call, len(list))
	pending := make(map[*call]bool, len(list))
	for _, reg := range list {
		c := &call{registration: reg, buffer: reg.spare.take()}
		c.section = wire.NewSection(c.header(), int(r.detail), r.anonymize)
		if slices.Contains(r.skip, reg.name) {
			c.finish(failureSkipped, send)
			continue
		}
		pending[c] = true
		go c.run(ctx, finished)
	}
	for len(pending) > 0 && (ctx.Err() == nil || len(finished) > 0) {
		select {
		case c := <-finished:
			delete(pending, c)
			c.finish(c.failure, send)
		case <-ctx.Done():
		}
	}
	for c := range pending {
		c.finish(failureTimeout, send)
	}
}

func (c *call) header() wire.Line { return (*c.buffer)[:0].Begin("provider").Text(c.name).End() }

// run calls the provider, and sends the call to finished however that ends.
func (c *call) run(ctx context.Context, finished chan<- *call) {
	defer func() { finished <- c }()
	select {
	case c.semaphore <- struct{}{}:
		defer func() { <-c.semaphore }()
	case <-ctx.Done():
		c.failure = failureTimeout
		return
	}
	if c.removed.Load() {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			c.failure = fmt.Sprint("panic: ", value)
		}
	}()
	debug.SetPanicOnFault(true) // it may read a mapping that has just gone
	c.failure = "it called runtime.Goexit"
	switch err := c.provider(ctx, (*Report)(c.section)); {
	case err == nil:
		c.failure = ""
	case errors.Is(err, ctx.Err()):
		c.failure = failureTimeout
	default:
		c.failure = cmp.Or(err.Error(), "an error without a message") // an empty one would stand for success
	}
}

func (c *call) finish(failure string, send func(wire.Line)) {
	records, err := c.section.Close()
	if failure == "" && err != nil {
		failure = err.Error()
	}
	if failure == "" {
		*c.buffer = records.Begin("ok").End()
	} else {
		*c.buffer = c.header().Begin("failed").Text(failure).End()
	}
	send(*c.buffer)
	c.spare.put(c.buffer)
}
