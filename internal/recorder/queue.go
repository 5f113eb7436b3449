package recorder

import (
	"sync"
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// queue does work in order, for a caller that must not wait. Its zero value is ready for use.
type queue struct {
	mutex     sync.Mutex
	pending   []func()
	isRunning bool
}

// add leaves work for the next start. Waking a goroutine costs more than a poll does.
func (q *queue) add(work func()) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.pending = append(q.pending, work)
}

func (q *queue) start() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !q.isRunning && len(q.pending) > 0 {
		q.isRunning = true
		go q.run()
	}
}

func (q *queue) run() {
	for {
		q.mutex.Lock()
		batch := q.pending
		q.pending, q.isRunning = nil, len(batch) > 0
		q.mutex.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, work := range batch {
			work()
		}
	}
}

// wait returns when all that was added so far is done.
func (q *queue) wait() {
	done := make(chan struct{})
	q.add(func() { close(done) })
	q.start()
	<-done
}

// outbox stands between the recorder and its sink, so that no poll waits for a disk.
type outbox struct {
	queue
	sink model.Sink

	// failure is that of the last flush.
	failure atomic.Pointer[error]
}

func (o *outbox) Proc(proc model.ProcessInfo) { o.add(func() { o.sink.Proc(proc) }) }
func (o *outbox) Event(event model.Event)     { o.add(func() { o.sink.Event(event) }) }
func (o *outbox) Poll(poll model.Poll)        { o.add(func() { o.sink.Poll(poll) }) }

func (o *outbox) Dump(dump *model.Dump) {
	o.add(func() { o.sink.Dump(dump, footprint.Summarize(dump)) })
}

func (o *outbox) Spikes(spikes []model.Spike) {
	for _, spike := range spikes {
		o.add(func() { o.sink.Spike(spike) })
	}
}

// flush has what is queued written out, and does not wait for that.
func (o *outbox) flush() {
	o.add(func() {
		err := o.sink.Flush()
		o.failure.Store(&err)
	})
	o.start()
}

func (o *outbox) err() error {
	if err := o.failure.Load(); err != nil {
		return *err
	}
	return nil
}
