package chromium

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/devtools"
)

// crashDelay is how long after a renderer's end the browser may tell of its crash.
const crashDelay = 3 * time.Second

// ending is the last renderer that has ended.
type ending struct {
	pid  int
	time time.Time
}

// watchCrashes puts crashed renderers on the timeline. The kernel tells how a
// process ended only to its parent.
func (s *Source) watchCrashes(ctx context.Context, b *browser) {
	// Handlers run one at a time.
	addresses := map[string]string{}
	type target struct {
		TargetInfo       struct{ TargetID, URL string }
		TargetID, Status string
	}
	note := func(event target) {
		id := event.TargetInfo.TargetID
		addresses[id] = cmp.Or(event.TargetInfo.URL, addresses[id])
	}
	session, browserPID := b.conn.Session, b.proc.PID
	devtools.On(session, "Target.targetCreated", note)
	devtools.On(session, "Target.targetInfoChanged", note)
	devtools.On(session, "Target.targetDestroyed", func(event target) { delete(addresses, event.TargetID) })
	devtools.On(session, "Target.targetCrashed", func(event target) {
		s.host.Event(cmp.Or(s.lastEndedRenderer(), browserPID), model.Event{
			Time: time.Since(s.host.Start()), Kind: model.EventCrash, Name: cmp.Or(addresses[event.TargetID], "a page") + " (" + event.Status + ")",
		})
	})
	filter := []devtools.Params{{"type": "page"}, {"type": "iframe"}}
	_ = session.Call(ctx, "Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": filter}, nil)
}

// lastEndedRenderer returns 0 if none has just ended. The browser names no pid.
func (s *Source) lastEndedRenderer() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for pid, proc := range s.procs {
		if isRenderer(proc) && hasEnded(pid) {
			return pid
		}
	}
	if time.Since(s.ended.time) < crashDelay {
		return s.ended.pid
	}
	return 0
}

func isRenderer(proc model.Proc) bool { return hasType(proc, []string{"renderer"}) }

// hasEnded is true also for a process that has lost its memory and is not yet reaped.
func hasEnded(pid int) bool {
	sizes, err := os.ReadFile(procPath(pid, "statm"))
	return err != nil || bytes.HasPrefix(sizes, []byte("0 "))
}
