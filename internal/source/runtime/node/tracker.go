package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

const (
	heapName = "v8"
	// agentPrefix starts the name of the agent's script.
	agentPrefix = "memcensus-node-"
	// maxDepth is how many of the innermost frames V8 keeps.
	maxDepth     = 128
	maxNameBytes = 1 << 10
	// maxSampleBytes is beyond any object of V8's.
	maxSampleBytes = 1 << 40
)

// shortLived holds what was sampled, and collected before a profile could show where.
var shortLived = &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: "(short-lived objects)"}}}}}

// tracker turns V8's lists of live samples into cumulative counters, for one process.
type tracker struct {
	stacks   *agent.StackTable[callFrame]
	rows     []model.Sample
	rowOf    map[site]int
	windows  map[int]*window    // by thread
	counts   map[[2]int64]int64 // what objectCount has returned
	interval int64              // V8's latest
	// known is true once a profile has arrived.
	known bool
}

// caller is a node of the call tree of one profile. The root has no parent.
type caller struct {
	parent *caller
	call   callFrame
	stack  *model.Stack // nil until a sample needs it
}

type site struct {
	stack  *model.Stack
	thread int
}

// window is one thread's period of sampling, from one start to the next.
type window struct {
	interval int64
	live     map[int64]block // by ordinal
	highest  int64           // ordinal so far
}

type block struct {
	row          int
	bytes, count int64
}

func newTracker() *tracker {
	return &tracker{
		stacks: agent.NewStackTable[callFrame](), rowOf: map[site]int{}, windows: map[int]*window{},
		counts: map[[2]int64]int64{},
	}
}

// begin starts a window. V8 forgets the samples of the last one, so they count as freed.
func (t *tracker) begin(thread int, interval int64) {
	t.end(thread)
	t.interval = min(max(interval, everyAllocation), 2*maxInterval)
	t.windows[thread] = &window{interval: t.interval}
}

func (t *tracker) end(thread int) {
	if w := t.windows[thread]; w != nil {
		t.free(w.live)
		delete(t.windows, thread)
	}
}

func (t *tracker) free(blocks map[int64]block) {
	for _, freed := range blocks {
		t.rows[freed.row].FreedBytes += freed.bytes
		t.rows[freed.row].FreedCount += freed.count
	}
}

// update records a thread's latest profile.
func (t *tracker) update(thread int, profile *samplingProfile) {
	w := t.windows[thread]
	if w == nil {
		return
	}
	t.known = true
	callers := map[int]*caller{}
	indexCallers(&profile.Head, &caller{}, callers)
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
			live[sample.Ordinal] = t.allocate(site{t.stackOf(at), thread}, bytes, t.count(bytes, w.interval))
		}
	}
	t.free(w.live)
	// Gaps in the ordinals are samples that were collected before this profile. Their sizes are
	// lost, so each stands for one interval, and for no number of objects.
	if unseen := min(highest-w.highest-seen, maxSampleBytes/w.interval); unseen > 0 && w.interval > everyAllocation {
		t.free(map[int64]block{0: t.allocate(site{shortLived, thread}, unseen*w.interval, 0)})
	}
	w.live, w.highest = live, highest
}

func (t *tracker) count(bytes, interval int64) int64 {
	key := [2]int64{bytes, interval}
	if t.counts[key] == 0 {
		t.counts[key] = objectCount(bytes, interval)
	}
	return t.counts[key]
}

func (t *tracker) allocate(at site, bytes, count int64) block {
	row, ok := t.rowOf[at]
	if !ok {
		row = len(t.rows)
		t.rowOf[at], t.rows = row, append(t.rows, model.Sample{Stack: at.stack, Thread: threadName(at.thread)})
	}
	t.rows[row].AllocatedBytes += bytes
	t.rows[row].AllocatedCount += count
	return block{row, bytes, count}
}

// indexCallers finds the caller for each of V8's nodes, except those of the agent itself.
func indexCallers(node *profileNode, at *caller, callers map[int]*caller) {
	callers[node.ID] = at
	for i := range node.Children {
		switch child := &node.Children[i]; {
		case strings.Contains(child.CallFrame.URL, agentPrefix):
		case child.CallFrame.FunctionName == "" && child.CallFrame.URL == "":
			indexCallers(child, at, callers) // a step of V8's own, as in resuming a function
		default:
			indexCallers(child, &caller{parent: at, call: child.CallFrame}, callers)
		}
	}
}

// stackOf returns the stack that ends in a caller. It is cut where the table has no more room.
func (t *tracker) stackOf(c *caller) *model.Stack {
	if c.stack == nil {
		var indexes []uint32
		at := c
		for ; at.parent != nil && t.stacks.Index(at.call) != 0; at = at.parent {
			indexes = append(indexes, t.stacks.Index(at.call))
		}
		stack := t.stacks.Intern(indexes, at.parent != nil || len(indexes) >= maxDepth)
		c.stack = t.stacks.Namer()(stack)
	}
	return c.stack
}

// Frame implements agent.Location.
func (call callFrame) Frame() *model.Frame {
	// A secret is masked before it could be cut in two.
	file := clip(secret.Text(call.URL))
	return wellknown.ManagedFrame(model.Line{Function: clip(call.FunctionName), File: file, Number: call.LineNumber + 1})
}

// clip makes a text of the target's fit to keep.
func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], "")
}

func threadName(thread int) string {
	if thread == mainThread {
		return "main"
	}
	return fmt.Sprint("worker ", thread)
}

// profiles returns the counters so far, or nothing before the first have arrived.
func (t *tracker) profiles() []model.Profile {
	if !t.known {
		return nil
	}
	profile := model.Profile{Heap: heapName, Samples: slices.Clone(t.rows)}
	if t.interval > everyAllocation {
		profile.Interval = t.interval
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
