package chromium

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// crashDelay is how long after a renderer's end the browser may tell of its crash.
const crashDelay = 3 * time.Second

// ending is a renderer that has just ended.
type ending struct {
	proc model.ProcessInfo
	time time.Time
}

// watchCrashes puts crashed renderers on the timeline. The kernel tells how a
// process ended only to its parent.
func (s *Source) watchCrashes(ctx context.Context, b *browser) {
	// Handlers run one at a time.
	addresses, titles := map[string]string{}, map[string]string{}
	type target struct {
		TargetInfo       struct{ TargetID, URL, Title string }
		TargetID, Status string
	}
	note := func(event target) {
		id := event.TargetInfo.TargetID
		addresses[id], titles[id] = cmp.Or(event.TargetInfo.URL, addresses[id]), event.TargetInfo.Title
	}
	session, browserPID := b.conn.Session, b.proc.PID
	devtools.On(session, "Target.targetCreated", note)
	devtools.On(session, "Target.targetInfoChanged", note)
	devtools.On(session, "Target.targetDestroyed", func(event target) {
		delete(addresses, event.TargetID)
		delete(titles, event.TargetID)
	})
	devtools.On(session, "Target.targetCrashed", func(event target) {
		s.host.Event(cmp.Or(s.endedRenderer(titles[event.TargetID]), browserPID), model.Event{
			Time: time.Since(s.host.Start()), Kind: model.EventCrash,
			Name: cmp.Or(addresses[event.TargetID], "a page") + " (" + event.Status + ")",
		})
	})
	filter := []devtools.Params{{"type": "page"}, {"type": "iframe"}}
	_ = session.Call(ctx, "Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": filter}, nil)
}

// endedRenderer returns the pid behind a crash, which the browser does not name, or 0
// if it is in doubt. The renderers of a crashed page's frames end with it.
func (s *Source) endedRenderer(title string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var ended []model.ProcessInfo
	for pid, p := range s.running {
		proc := p.proc
		isNoted := slices.ContainsFunc(s.endings, func(e ending) bool { return e.proc.ID == proc.ID })
		if isRenderer(proc) && !isNoted && hasEnded(pid) {
			ended = append(ended, proc)
		}
	}
	for _, e := range s.endings {
		if !e.isOld() {
			ended = append(ended, e.proc)
		}
	}
	if len(ended) > 1 {
		ended = slices.DeleteFunc(ended, func(proc model.ProcessInfo) bool { return !slices.Contains(proc.Labels, title) })
	}
	if len(ended) != 1 {
		return 0
	}
	return ended[0].PID
}

func (e ending) isOld() bool { return time.Since(e.time) > crashDelay }

func isRenderer(proc model.ProcessInfo) bool { return hasType(proc, []string{"renderer"}) }

// hasEnded reports whether a process is gone, or has lost its memory and is not yet reaped.
func hasEnded(pid int) bool {
	sizes, err := os.ReadFile(procfs.Path(pid, "statm"))
	return err != nil || bytes.HasPrefix(sizes, []byte("0 "))
}
