package ledger

import (
	"cmp"
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// The paths that model.DialectTotals gives a meaning, below the root of an allocator.
const (
	partitions       = "partitions"
	allocatedObjects = "allocated_objects"
	// bufferPartition holds array buffers alone, and so none of what subsystems have claimed.
	bufferPartition = "array_buffer"
)

// totalsClaims enters the claims of a process in model.DialectTotals. That dialect reports some
// bytes twice with no edge between, by subsystem and by size class. So only the allocators' totals
// claim memory, and a subsystem gets a row where an edge says which allocator holds it.
type totalsClaims struct {
	*ledger
	graph *ownership.Graph
	// heaps holds the process's own declarations. No other allocator has a place in this dialect.
	heaps model.Heaps
	// segments is the category of the process's shared memory, if the footprint has any.
	segments string
	// bySubsystems is what subsystems have claimed of each allocator.
	bySubsystems map[string]int64
}

func (l *ledger) addByTotals(p *placer) {
	c := totalsClaims{l, p.Graph, p.process.Heaps, p.segmentCategory(), map[string]int64{}}
	mallocNodes := map[string]*ownership.Node{}
	var partitionNodes []*ownership.Node
	first, end := p.Graph.Of(p.process.Proc)
	for n := first; n < end; n++ {
		node := &p.Graph.Nodes[n]
		switch root, rest, _ := strings.Cut(node.Path, "/"); {
		case root == model.CategoryMalloc:
			mallocNodes[rest] = node
		case root == model.SharedMemoryRoot: // what nobody owns of it stays unattributed
		case isPartitioned(c.heaps.Of(root)):
			if name, ok := strings.CutPrefix(rest, partitions+"/"); ok && !strings.Contains(name, "/") {
				partitionNodes = append(partitionNodes, node)
			}
		default:
			if bytes := int64(min(node.Effective, largestClaim)); node.Leaf && node.Size.IsKnown() && bytes > 0 {
				c.addLeaf(n, bytes)
			}
		}
	}
	c.addMalloc(mallocNodes)
	for _, partition := range partitionNodes {
		c.addPartition(partition)
	}
}

// isPartitioned reports whether a heap gives only the totals of its partitions.
func isPartitioned(heap *model.Heap) bool { return heap.HasOwnMappings() && heap.RowDepth == 0 }

// claimFrom draws on a category's own mappings where the kernel can tell them, and else on anonymous memory.
func (c *totalsClaims) claimFrom(category, path string, bytes int64) {
	if c.pools.find(category) == nil && category != c.segments {
		category = model.CategoryAnonymous
	}
	c.claim(path, category, bytes)
}

func (c *totalsClaims) addLeaf(n ownership.Index, bytes int64) {
	path, home := c.graph.Nodes[n].Path, c.home(n, 0)
	switch heap := c.heaps.Of(home); {
	case home == model.SharedMemoryRoot:
		if c.segments != "" {
			c.claimFrom(c.segments, c.segments+"/"+withoutIDs(path, 1), bytes)
		}
	case isPartitioned(heap):
		c.bySubsystems[home] += bytes
		c.claimFrom(model.CategoryAnonymous, cmp.Or(heap.ObjectsPath(), home)+"/"+withoutIDs(path, 1), bytes)
	case heap.HasOwnMappings():
		if child := c.heaps.Of(path); child.Parent == home {
			path = strings.TrimPrefix(path, child.Name+"/")
		}
		c.claimFrom(home, below(home, withoutIDs(path, heap.RowDepth)), bytes)
	}
}

// home returns the root at which a node's edges end: that of the allocator that holds its bytes.
func (c *totalsClaims) home(n ownership.Index, depth int) string {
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

// addMalloc divides what subsystems have left of malloc, given its nodes by their paths below it.
func (c *totalsClaims) addMalloc(nodes map[string]*ownership.Node) {
	// In most builds a partitioned allocator stands in for malloc, and its mappings are plain anonymous ones.
	category := model.CategoryAnonymous
	total, live := sizeOf(nodes[partitions]), sizeOf(nodes[allocatedObjects+"/"+partitions])
	if total == 0 {
		category, total, live = model.CategoryMalloc, sizeOf(nodes[""]), sizeOf(nodes[allocatedObjects])
	}
	claimed := c.bySubsystems[model.CategoryMalloc]
	live = max(claimed, min(live, total))
	c.claimFrom(category, model.MallocLive+"/"+Unattributed, live-claimed)
	c.claimFrom(category, model.MallocFree, max(0, total-live))
}

// addPartition enters what subsystems have left of one partition.
func (c *totalsClaims) addPartition(partition *ownership.Node) {
	root, name, bytes := model.RootOf(partition.Path), path.Base(partition.Path), sizeOf(partition)
	if name != bufferPartition {
		claimed := c.bySubsystems[root]
		take(&claimed, &bytes)
		c.bySubsystems[root] = claimed
	}
	c.claimFrom(model.CategoryAnonymous, root+"/"+name, bytes)
}
