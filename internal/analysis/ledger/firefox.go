package ledger

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Firefox gives no addresses. Its nodes are placed by their kind, and a few by path.
const (
	// firefoxHeap holds what its allocator has committed, of which only "allocated"
	// is in explicit too.
	firefoxHeap   = "heap/committed/"
	firefoxStacks = "explicit/threads/stacks/"
	// firefoxShared names all its segments.
	firefoxShared = model.CategoryShared + "/mozilla-ipc"
)

// The first lies in the kernel. The second is counted in heap/committed/waste too.
var firefoxElsewhere = []string{"explicit/threads/overhead/kernel", "explicit/phc/fragmentation"}

func isFirefoxShared(path string) bool {
	return strings.HasPrefix(path, "explicit/") && (strings.HasSuffix(path, "/decoded-nonheap") ||
		strings.HasPrefix(path, "explicit/js-non-window/shared-memory/") ||
		path == "explicit/preferences/shared-memory-map" || path == "explicit/layout/style-sheet-cache/shared")
}

// IsPlacedByPath reports whether the kind of a node of Firefox does not tell its place.
func IsPlacedByPath(path string) bool {
	return strings.HasPrefix(path, firefoxHeap) || strings.HasPrefix(path, firefoxStacks) || isFirefoxShared(path) ||
		slices.Contains(firefoxElsewhere, path)
}

// addPlainClaim enters a leaf of one of Firefox's trees.
func (l *ledger) addPlainClaim(p *placer, node *ownership.Node) {
	category, path := p.placePlain(node)
	if bytes := min(node.Size.OrZero(), 1<<40); category != "" && bytes > 0 {
		l.add(category+"/"+path, bytes)
		l.pool(category).claimed += bytes
	}
}

// placePlain returns no category for a leaf that claims nothing of the footprint.
func (p *placer) placePlain(node *ownership.Node) (category, path string) {
	if rest, ok := strings.CutPrefix(node.Path, firefoxHeap); ok && rest != "allocated" && node.Unit == "" {
		part, _, _ := strings.Cut(rest, "/")
		return model.CategoryMalloc, "overhead/" + part
	}
	switch {
	case node.View || slices.Contains(firefoxElsewhere, node.Path):
		return "", ""
	case node.Kind == model.KindHeap:
		return model.CategoryMalloc, node.Path
	case strings.HasPrefix(node.Path, firefoxStacks):
		return model.CategoryStacks, strings.TrimPrefix(node.Path, firefoxStacks)
	case !isFirefoxShared(node.Path):
		return model.CategoryAnonymous, node.Path
	case p.standsBeside(firefoxShared):
		return "", ""
	}
	return firefoxShared, node.Path
}
