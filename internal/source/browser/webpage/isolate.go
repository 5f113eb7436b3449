package webpage

import (
	"context"
	"errors"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// measureIsolate measures the realms that share one JavaScript heap: each for itself
// if a snapshot is affordable, and otherwise all together.
func (tr *tree) measureIsolate(ctx context.Context, realms []*realm) ([]entry, error) {
	first := realms[0]
	asking, cancel := within(ctx, tr.FrameTimeout)
	defer cancel()
	if tr.Eager {
		if err := first.session.Call(asking, "HeapProfiler.collectGarbage", nil, nil); err != nil {
			return nil, err
		}
	}
	var usage struct {
		UsedSize, BackingStorageSize int64
		EmbedderHeapUsedSize         *int64
	}
	if err := first.session.Call(asking, "Runtime.getHeapUsage", nil, &usage); err != nil {
		return nil, err
	}
	dom := model.AmountAt(usage.EmbedderHeapUsedSize)
	whole := []entry{{kind: model.MemoryJavaScript, method: model.MethodIsolate,
		bytes: model.Known(usage.UsedSize + usage.BackingStorageSize), realms: realms, pid: first.pid}}
	if first.isFrame() {
		whole = append(whole, entry{kind: model.MemoryDOM, method: model.MethodIsolate, bytes: dom, pid: first.pid})
	}
	for _, r := range realms {
		const findCanvas = `!!document.querySelector("canvas")`
		var hasCanvas bool
		if r.script != 0 && evaluate(asking, r.session, r.script, findCanvas, &hasCanvas) == nil && hasCanvas {
			whole = append(whole, entry{kind: model.MemoryCanvas, realms: []*realm{r}, pid: r.pid,
				missing: "canvases are found only by the browser's API or in a snapshot"})
		}
	}

	switch size := usage.UsedSize + dom.OrZero(); {
	case tr.MaxSnapshot == 0:
	case size > tr.MaxSnapshot:
		if len(realms) > 1 {
			tr.warn("the heap of %s has %s, too much for a snapshot, so its frames are not told apart; "+
				"--max-snapshot raises the limit", first.URL, units.Bytes(size))
		}
	default:
		entries, err := tr.snapshot(ctx, realms)
		if err == nil {
			return entries, nil
		}
		tr.warn("the snapshot of %s failed, so its heap is measured whole (%s)", first.URL, reason(err))
	}
	return whole, nil
}

// reason says in a person's words why a call failed.
func reason(err error) string {
	if slow, ok := errors.AsType[tooSlow](err); ok {
		return "it is busy or hung: " + slow.Error()
	}
	if isCrash(err) {
		return "it has crashed or gone away"
	}
	return err.Error()
}
