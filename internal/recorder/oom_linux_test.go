package recorder

import (
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

type eventCounter struct {
	model.Sink
	count int
}

func (c *eventCounter) Event(model.Event) { c.count++ }

func TestAMoveToAnotherCgroupIsNoOOMKill(t *testing.T) {
	events := &eventCounter{}
	r := &Recorder{out: outbox{sink: events}}
	for _, step := range []struct {
		path  string
		kills int64
		want  int
	}{{"/shell", 0, 0}, {"/job", 5, 0}, {"/job", 5, 0}, {"/job", 6, 1}} {
		r.noteOOMKills(&model.Dump{Cgroup: &model.Cgroup{Path: step.path, OOMKills: model.Known(step.kills)}})
		r.out.wait()
		if events.count != step.want {
			t.Fatalf("%d events after %+v", events.count, step)
		}
	}
}
