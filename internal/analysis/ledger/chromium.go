package ledger

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Chromium gives no addresses, and tells some bytes twice with no edge between: once by
// subsystem, and once by the allocator's size classes. So only its allocators' totals
// claim memory, and a subsystem is named where an edge says which allocator holds it.
const (
	partitionAlloc = "partition_alloc"
	blinkHeap      = "blink_gc"
	liveMalloc     = model.CategoryMalloc + "/live"
	freeMalloc     = model.CategoryMalloc + "/free"
)

// chromiumSegments has the name that all of a browser's shared memory gets, by its
// version and brand.
var chromiumSegments = []string{"shared-memory-region", "org.chromium.Chromium", "com.google.Chrome", "com.microsoft.Edge", "chromium"}

// chromiumClaims enters the claims of one process of Chromium.
type chromiumClaims struct {
	*ledger
	graph *ownership.Graph
	// segments is the category of the browser's shared memory, if the footprint has any.
	segments string
	// named is what subsystems have claimed of each allocator.
	named map[string]int64
}

func (l *ledger) addChromium(book *AnalyzedDump, process *model.ProcessSample) {
	c := chromiumClaims{ledger: l, graph: book.Graph, named: map[string]int64{}}
	for i := range book.Dump.Objects {
		if object := &book.Dump.Objects[i]; object.Counted && slices.Contains(chromiumSegments, object.Name) {
			c.segments = object.Category()
		}
	}
	totals := map[string]*ownership.Node{}
	var partitions []*ownership.Node
	first, end := book.Graph.Of(process.Proc)
	for n := first; n < end; n++ {
		node := &book.Graph.Nodes[n]
		switch root, rest, _ := strings.Cut(node.Path, "/"); root {
		case model.CategoryMalloc:
			totals[rest] = node
		case partitionAlloc:
			if name, ok := strings.CutPrefix(rest, "partitions/"); ok && !strings.Contains(name, "/") {
				partitions = append(partitions, node)
			}
		case model.SharedMemoryRoot: // what nobody owns of it stays unattributed
		default:
			if bytes := int64(min(node.Effective, 1<<40)); node.Leaf && node.Size.IsKnown() && bytes > 0 {
				c.addLeaf(n, bytes)
			}
		}
	}
	c.addMalloc(totals)
	c.addPartitions(partitions)
}

// claim draws on a category's own mappings, where the kernel can tell them.
func (c *chromiumClaims) claim(path, category string, bytes int64) {
	if c.pools.find(category) == nil && category != c.segments {
		category = model.CategoryAnonymous
	}
	c.add(path, bytes)
	c.pool(category).claimed += bytes
}

func (c *chromiumClaims) addLeaf(n ownership.Index, bytes int64) {
	path := c.graph.Nodes[n].Path
	switch home := c.home(n, 0); home {
	case model.CategoryV8:
		c.claim(below(home, withoutIDs(path, 4)), home, bytes)
	case blinkHeap:
		c.claim(below(home, withoutIDs(strings.TrimPrefix(path, "blink_objects/"), 2)), model.CategoryAnonymous, bytes)
	case model.CategoryMalloc:
		c.named[home] += bytes
		c.claim(liveMalloc+"/"+withoutIDs(path, 1), model.CategoryAnonymous, bytes)
	case partitionAlloc:
		c.named[home] += bytes
		c.claim(home+"/"+withoutIDs(path, 1), model.CategoryAnonymous, bytes)
	case model.SharedMemoryRoot:
		if c.segments != "" {
			c.claim(c.segments+"/"+withoutIDs(path, 1), c.segments, bytes)
		}
	}
}

// home returns the root at which a node's edges end: that of the allocator that holds its bytes.
func (c *chromiumClaims) home(n ownership.Index, depth int) string {
	for ; ; n = c.graph.Nodes[n].Parent {
		node := &c.graph.Nodes[n]
		if node.Owns != ownership.None && depth < maxChain && !model.Under(node.Path, model.SharedMemoryRoot) {
			return c.home(node.Owns, depth+1)
		}
		if node.Parent == ownership.None {
			return node.Path
		}
	}
}

// withoutIDs returns the start of a path: at most depth elements, and none that holds
// an address or a number. Rows then keep their names from run to run.
func withoutIDs(path string, depth int) string {
	elements := strings.SplitN(path, "/", depth+1)
	for i := 1; i < len(elements); i++ {
		if i == depth || strings.ContainsAny(elements[i], "0123456789<") || strings.HasPrefix(elements[i], "__") {
			elements = elements[:i]
		}
	}
	return strings.Join(elements, "/")
}

func below(root, path string) string {
	if model.Under(path, root) {
		return path
	}
	return root + "/" + path
}

func sizeOf(node *ownership.Node) int64 {
	if node == nil {
		return 0
	}
	return max(0, min(node.Size.OrZero(), 1<<40))
}

// addMalloc divides what subsystems have left of malloc, given its nodes by their paths below it.
func (c *chromiumClaims) addMalloc(nodes map[string]*ownership.Node) {
	// PartitionAlloc stands in for malloc, except in some builds.
	total, live, category := sizeOf(nodes["partitions"]), sizeOf(nodes["allocated_objects/partitions"]), model.CategoryAnonymous
	if total == 0 {
		total, live, category = sizeOf(nodes[""]), sizeOf(nodes["allocated_objects"]), model.CategoryMalloc
	}
	named := c.named[model.CategoryMalloc]
	live = max(named, min(live, total))
	c.claim(liveMalloc+"/"+Unattributed, category, live-named)
	c.claim(freeMalloc, category, max(0, total-live))
}

func (c *chromiumClaims) addPartitions(partitions []*ownership.Node) {
	named := c.named[partitionAlloc]
	for _, partition := range partitions {
		name, bytes := partition.Path[strings.LastIndexByte(partition.Path, '/')+1:], sizeOf(partition)
		if name != "array_buffer" { // which holds nothing else
			take(&named, &bytes)
		}
		c.claim(partitionAlloc+"/"+name, model.CategoryAnonymous, bytes)
	}
}
