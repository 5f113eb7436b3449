package memcensus

import (
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// collectionWatcher turns the runtime's garbage collections into events while a
// recorder is connected. It needs no timer: each collection announces itself by
// finding a sentinel unreachable.
type collectionWatcher struct {
	mu    sync.Mutex
	armed bool
	stats debug.GCStats // reused, to make no garbage
	lines wire.Line
}

var collections collectionWatcher

// sentinel holds a pointer so that it shares its block with nothing else.
type sentinel struct{ watcher *collectionWatcher }

func (w *collectionWatcher) watch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.armed {
		w.armed = true
		runtime.SetFinalizer(&sentinel{w}, (*sentinel).collected)
	}
}

func (s *sentinel) collected() {
	w := s.watcher
	w.mu.Lock()
	w.armed = len(watchers()) > 0
	if w.armed {
		// A new one, since s stays reachable until this returns, and would miss a collection meanwhile.
		runtime.SetFinalizer(&sentinel{w}, (*sentinel).collected)
	}
	w.mu.Unlock()
	w.flush()
}

// count returns how many collections there have been.
func (w *collectionWatcher) count() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	debug.ReadGCStats(&w.stats)
	return w.stats.NumGC
}

// flush sends each recorder the collections that it has not heard of. It never
// waits for one, because it holds up the program's finalizers.
func (w *collectionWatcher) flush() {
	sessions := watchers()
	if len(sessions) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	debug.ReadGCStats(&w.stats)
	for _, s := range sessions {
		unsent := w.stats.NumGC - s.collectionsSent
		s.collectionsSent = w.stats.NumGC
		remembered := min(unsent, int64(len(w.stats.Pause))) // the latest comes first
		s.outbox.dropped.Add(unsent - remembered)
		for i := remembered - 1; i >= 0; i-- {
			w.lines = appendCollection(w.lines[:0], goRuntime.Name, w.stats.PauseEnd[i], w.stats.Pause[i], true)
			s.outbox.offer(w.lines)
		}
	}
}
