package webpage

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/format/v8heap"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/model"
)

// snapshotTimeoutFactor is how many times longer than an answer a snapshot may take.
const snapshotTimeoutFactor = 4

// snapshot divides one heap among its realms.
func (tr *tree) snapshot(ctx context.Context, realms []*realm) ([]entry, error) {
	ctx, cancel := within(ctx, snapshotTimeoutFactor*tr.FrameTimeout)
	defer cancel()
	// A snapshot names only a context's origin. An object made in each frame says which is whose.
	markers := map[*realm]string{}
	for _, r := range realms {
		if r.script != 0 {
			marker, _ := run(ctx, r.session, "Runtime.evaluate", inContext(r.script, devtools.Params{"expression": "({})"}))
			markers[r] = marker.ObjectID
		}
	}
	first := realms[0]
	graph, err := readSnapshot(ctx, first.session)
	if err != nil {
		return nil, err
	}
	h := heap{graph: graph, owners: map[heapgraph.NodeID]*realm{}}
	h.Attribution, _ = v8heap.ByNativeContext(graph)
	if !first.isFrame() {
		h.worker = first
	}
	h.identify(ctx, markers)

	var entries []entry
	script, other, canvases := h.add()
	for _, r := range realms {
		if bytes, found := script[r]; found {
			entries = append(entries, entry{kind: model.MemoryJavaScript, method: model.MethodSnapshot,
				bytes: model.Known(bytes), realms: []*realm{r}, pid: r.pid})
		}
		if len(canvases[r]) > 0 {
			entries = append(entries, measureCanvases(ctx, []*realm{r}, graph, canvases[r]))
		}
	}
	if len(canvases[nil]) > 0 {
		entries = append(entries, measureCanvases(ctx, realms, graph, canvases[nil]))
	}
	for _, kind := range []string{model.MemoryDOM, model.MemoryShared, model.MemoryDetached} {
		if other[kind] > 0 {
			entries = append(entries, entry{kind: kind, method: model.MethodSnapshot,
				bytes: model.Known(other[kind]), pid: first.pid})
		}
	}
	return entries, nil
}

// readSnapshot parses a snapshot as it arrives.
func readSnapshot(ctx context.Context, session devtools.Session) (*heapgraph.Graph, error) {
	chunks, feed := io.Pipe()
	defer devtools.On(session, "HeapProfiler.addHeapSnapshotChunk",
		func(event struct{ Chunk string }) { _, _ = io.WriteString(feed, event.Chunk) })()
	taken := make(chan error, 1)
	go func() {
		taken <- session.Call(ctx, "HeapProfiler.takeHeapSnapshot", nil, nil)
		_ = feed.Close()
	}()
	graph, err := v8heap.Read(chunks, heapgraph.Options{})
	_ = chunks.Close()
	if callErr := <-taken; callErr != nil {
		return nil, callErr
	}
	if err == nil && graph.Partial {
		err = errors.New("it was cut short")
	}
	return graph, err
}

// heap is a snapshot whose native contexts are matched with realms.
type heap struct {
	v8heap.Attribution
	graph  *heapgraph.Graph
	owners map[heapgraph.NodeID]*realm
	// worker, if the heap is one's, owns all of it.
	worker *realm
}

func (h *heap) identify(ctx context.Context, markers map[*realm]string) {
	byID := map[uint64]*realm{}
	for r, marker := range markers {
		var reply struct{ HeapSnapshotObjectID string }
		if r.session.Call(ctx, "HeapProfiler.getHeapObjectId", devtools.Params{"objectId": marker}, &reply) == nil {
			if id, _ := strconv.ParseUint(reply.HeapSnapshotObjectID, 10, 64); id != 0 {
				byID[id] = r
			}
		}
	}
	for n := range h.graph.Nodes() {
		if r := byID[h.graph.ID(n)]; r != nil && h.Owner(n) != heapgraph.None {
			h.owners[h.Owner(n)] = r
		}
	}
}

// add sums the heap: JavaScript by realm, and the rest by type. It also returns each
// realm's canvases, and under nil those of no one realm.
func (h *heap) add() (script map[*realm]int64, other map[string]int64, canvases map[*realm][]heapgraph.NodeID) {
	script, other, canvases = map[*realm]int64{}, map[string]int64{}, map[*realm][]heapgraph.NodeID{}
	wasFrame := map[heapgraph.NodeID]bool{}
	for _, context := range h.Contexts {
		wasFrame[context.Node] = strings.HasPrefix(h.graph.Class(context.Node).Name, "Detached ")
	}
	for n := range h.graph.Nodes() {
		owner, bytes, isDOM := h.worker, h.graph.Shallow(n), v8heap.IsEmbedders(h.graph, n)
		if owner == nil {
			owner = h.owners[h.Owner(n)]
		}
		if isDOM {
			if canvas := canvasOf(h.graph, n); canvas != heapgraph.None {
				canvases[owner] = append(canvases[owner], canvas)
			}
		}
		switch {
		case isDOM && h.worker == nil:
			other[model.MemoryDOM] += bytes
		case owner != nil:
			script[owner] += bytes
		case wasFrame[h.Owner(n)]:
			other[model.MemoryDetached] += bytes
		default:
			other[model.MemoryShared] += bytes
		}
	}
	return script, other, canvases
}
