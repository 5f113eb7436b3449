package recorder

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// CaptureStatus says how a Capture has fared.
type CaptureStatus int

// The values of CaptureStatus.
const (
	CaptureRunning CaptureStatus = iota
	CaptureSucceeded
	CaptureFailed
	// CaptureInProgress refuses a request. The rest of the Capture describes the
	// one that the process is busy with.
	CaptureInProgress
	// CaptureNotProfiling refuses a process whose runtime no source manages.
	CaptureNotProfiling
)

// Capture is a request to one process to collect garbage or to dump its heap.
type Capture struct {
	ID     int // from 1
	Proc   model.ProcessInfo
	Status CaptureStatus
	Reason string // the cause and fix of a failure or refusal
	// IsRisky is true of a failure that IgnoreHeadroom overrides.
	IsRisky bool
	// Path is the heap dump, and empty for a collection. Bytes is its size once complete.
	Path  string
	Bytes model.Amount
	// Cost is the estimate, once the request has been accepted. Added and Kept are what it took.
	Cost        headroom.Cost
	Added, Kept model.Amount
	// End is 0 while it runs.
	Start, End time.Duration
}

// Announcer tells other recorders of a request that is about to enter a process, which may
// make that grow by most. It returns the function that tells them of its end.
type Announcer func(ctx context.Context, c Capture, most int64) (end func(outcome error))

func (c *Capture) kind() string {
	if c.Path == "" {
		return "garbage collection"
	}
	return "heap dump"
}

// ErrNoSuchCapture reports an id that was never given out, or long ago.
var ErrNoSuchCapture = errors.New("is not a request that this recorder knows")

// rememberedCaptures is how many requests can be asked about.
const rememberedCaptures = 1000

// captureTable runs requests in the background, one at a time for each process.
type captureTable struct {
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mutex   sync.Mutex
	lastID  int
	byID    map[int]*pendingCapture
	running map[model.ProcessID]*pendingCapture
}

type pendingCapture struct {
	Capture
	done chan struct{}
}

func newCaptureTable() *captureTable {
	c := &captureTable{byID: map[int]*pendingCapture{}, running: map[model.ProcessID]*pendingCapture{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// start gives a capture its id and runs work, which returns it as it ended.
func (c *captureTable) start(capture Capture, work func(context.Context, Capture) Capture) (Capture, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ctx.Err() != nil {
		return Capture{}, ErrFinished
	}
	if other := c.running[capture.Proc.ID]; other != nil {
		refusal := other.Capture
		refusal.Status, refusal.Reason = CaptureInProgress, fmt.Sprintf("a %s is already in progress", refusal.kind())
		return refusal, nil
	}
	c.lastID++
	capture.ID = c.lastID
	pending := &pendingCapture{capture, make(chan struct{})}
	c.byID[capture.ID], c.running[capture.Proc.ID] = pending, pending
	delete(c.byID, capture.ID-rememberedCaptures)
	c.working.Go(func() {
		ended := work(c.ctx, capture)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		pending.Capture = ended
		delete(c.running, capture.Proc.ID)
		close(pending.done)
	})
	return capture, nil
}

func (c *captureTable) find(ctx context.Context, id int, wait bool) (Capture, error) {
	c.mutex.Lock()
	pending := c.byID[id]
	c.mutex.Unlock()
	if pending == nil {
		return Capture{}, fmt.Errorf("%d %w", id, ErrNoSuchCapture)
	}
	if wait {
		select {
		case <-pending.done:
		case <-ctx.Done():
			return Capture{}, ctx.Err()
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return pending.Capture, nil
}

// abandon ends the captures under way, and refuses new ones.
func (c *captureTable) abandon() {
	c.mutex.Lock()
	c.cancel()
	c.mutex.Unlock()
	c.working.Wait()
}
