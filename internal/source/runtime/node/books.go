package node

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	heapName = "v8"
	// agentPrefix starts the name of the agent's script.
	agentPrefix = "memcensus-node-"
	// maxDepth is how many of the innermost frames V8 keeps.
	maxDepth = 128
	// maxCallers bounds the call tree of a process. Deeper calls are charged to their caller.
	maxCallers   = 1 << 20
	maxNameBytes = 1 << 10
	// maxSampleBytes is beyond any object of V8's.
	maxSampleBytes = 1 << 40
)

// shortLived holds what was sampled, and collected before a profile could show where.
var shortLived = &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: "(short-lived objects)"}}}}}

// books turn V8's lists of live samples into cumulative counters, for one process.
type books struct {
	root     caller
	callers  int
	frames   map[callFrame]*model.Frame
	rows     []model.Sample
	rowOf    map[site]int
	windows  map[int]*window // by thread
	counts   map[[2]int64]int64
	interval int64 // V8's latest
	// known is true once a profile has arrived.
	known bool
}

// caller is a node of the call tree.
type caller struct {
	parent   *caller
	frame    *model.Frame
	children map[*model.Frame]*caller
	stack    *model.Stack
}

type site struct {
	stack  *model.Stack
	thread int
}

// window is one thread's sampling, from one start to the next.
type window struct {
	interval int64
	live     map[int64]block // by ordinal
	highest  int64           // ordinal so far
}

type block struct {
	row          int
	bytes, count int64
}

func newBooks() *books {
	return &books{frames: map[callFrame]*model.Frame{}, rowOf: map[site]int{}, windows: map[int]*window{}, counts: map[[2]int64]int64{}}
}

// begin starts a window. V8 forgets the samples of the last one, so they count as freed.
func (b *books) begin(thread int, interval int64) {
	b.end(thread)
	b.interval = min(max(interval, everyAllocation), 2*maxInterval)
	b.windows[thread] = &window{interval: b.interval}
}

func (b *books) end(thread int) {
	if w := b.windows[thread]; w != nil {
		b.free(w.live)
		delete(b.windows, thread)
	}
}

func (b *books) free(blocks map[int64]block) {
	for _, freed := range blocks {
		b.rows[freed.row].FreedBytes += freed.bytes
		b.rows[freed.row].FreedCount += freed.count
	}
}

// update enters a thread's latest profile.
func (b *books) update(thread int, profile *samplingProfile) {
	w := b.windows[thread]
	if w == nil {
		return
	}
	b.known = true
	callers := map[int]*caller{}
	b.index(&profile.Head, &b.root, callers)
	live := make(map[int64]block, len(profile.Samples))
	highest, seen := w.highest, int64(0)
	for _, sample := range profile.Samples {
		if sample.Ordinal > w.highest {
			highest, seen = max(highest, sample.Ordinal), seen+1
		}
		if known, ok := w.live[sample.Ordinal]; ok {
			live[sample.Ordinal] = known
			delete(w.live, sample.Ordinal)
		} else if at := callers[sample.NodeID]; at != nil && sample.Size > 0 && sample.Size < maxSampleBytes {
			bytes := int64(sample.Size)
			live[sample.Ordinal] = b.allocate(site{at.wholeStack(), thread}, bytes, b.count(bytes, w.interval))
		}
	}
	b.free(w.live)
	// Their sizes are lost, so each stands for one interval, and for no number of objects.
	if unseen := min(highest-w.highest-seen, maxSampleBytes/w.interval); unseen > 0 && w.interval > everyAllocation {
		b.free(map[int64]block{0: b.allocate(site{shortLived, thread}, unseen*w.interval, 0)})
	}
	w.live, w.highest = live, highest
}

func (b *books) count(bytes, interval int64) int64 {
	key := [2]int64{bytes, interval}
	if b.counts[key] == 0 {
		b.counts[key] = objectCount(bytes, interval)
	}
	return b.counts[key]
}

func (b *books) allocate(at site, bytes, count int64) block {
	row, ok := b.rowOf[at]
	if !ok {
		row = len(b.rows)
		b.rowOf[at], b.rows = row, append(b.rows, model.Sample{Stack: at.stack, Thread: threadName(at.thread)})
	}
	b.rows[row].AllocatedBytes += bytes
	b.rows[row].AllocatedCount += count
	return block{row, bytes, count}
}

// index finds the caller for each of V8's nodes, except those of the agent itself.
func (b *books) index(node *profileNode, at *caller, callers map[int]*caller) {
	callers[node.ID] = at
	for i := range node.Children {
		switch child := &node.Children[i]; {
		case strings.Contains(child.CallFrame.URL, agentPrefix):
		case child.CallFrame.FunctionName == "" && child.CallFrame.URL == "":
			b.index(child, at, callers) // a step of V8's own, as in resuming a function
		default:
			b.index(child, b.callee(at, child.CallFrame), callers)
		}
	}
}

func (b *books) callee(at *caller, call callFrame) *caller {
	frame := b.frames[call]
	if known := at.children[frame]; known != nil {
		return known
	}
	if b.callers == maxCallers {
		return at
	}
	if frame == nil {
		frame = newFrame(call)
		b.frames[call] = frame
	}
	if at.children == nil {
		at.children = map[*model.Frame]*caller{}
	}
	b.callers++
	at.children[frame] = &caller{parent: at, frame: frame}
	return at.children[frame]
}

func newFrame(call callFrame) *model.Frame {
	line := model.Line{Function: clip(call.FunctionName), File: clip(secret.Text(call.URL))}
	if address, err := url.Parse(line.File); err == nil && address.Scheme == "file" {
		line.File = address.Path
	}
	if line.File != "" {
		line.Number = max(call.LineNumber+1, 0)
	}
	// Most callbacks have no name, and views group frames by name.
	if line.Function == "" {
		line.Function = fmt.Sprintf("(anonymous at %s:%d)", path.Base(line.File), line.Number)
	}
	return &model.Frame{Kind: model.FrameManaged, Lines: []model.Line{line}}
}

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], "")
}

func (c *caller) wholeStack() *model.Stack {
	if c.stack == nil {
		c.stack = &model.Stack{}
		for at := c; at.parent != nil; at = at.parent {
			c.stack.Frames = append(c.stack.Frames, at.frame)
		}
		slices.Reverse(c.stack.Frames)
		c.stack.Cut = len(c.stack.Frames) >= maxDepth
	}
	return c.stack
}

func threadName(thread int) string {
	if thread == mainThread {
		return "main"
	}
	return fmt.Sprint("worker ", thread)
}

// profiles returns the counters so far, or nothing before the first have arrived.
func (b *books) profiles() []model.Profile {
	if !b.known {
		return nil
	}
	profile := model.Profile{Heap: heapName, Samples: slices.Clone(b.rows)}
	if b.interval > everyAllocation {
		profile.Interval = b.interval
	}
	return []model.Profile{profile}
}

func liveBytes(profiles []model.Profile) (total int64) {
	for _, profile := range profiles {
		for i := range profile.Samples {
			total += profile.Samples[i].LiveBytes()
		}
	}
	return total
}
