package ledger

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// addByKind enters a leaf of a plain tree, as model.DialectKinds has them.
func (l *ledger) addByKind(p *placer, node *ownership.Node) {
	category, path := p.placeByKind(node)
	if bytes := sizeOf(node); category != "" && bytes > 0 {
		l.claim(category+"/"+path, category, bytes)
	}
}

// placeByKind returns the category of a leaf, and its row below that. The category is empty for
// a leaf that claims nothing of the footprint.
func (p *placer) placeByKind(node *ownership.Node) (category, path string) {
	switch part := p.heaps.Of(node.Path).PartAt(node.Path); {
	case part.Role == model.RoleOverhead && node.Unit == "":
		return model.CategoryMalloc, "overhead/" + model.RootOf(fromLastElement(part, node.Path))
	case node.View || part.Role == model.RoleElsewhere:
		return "", ""
	case node.Kind == model.KindHeap:
		return model.CategoryMalloc, node.Path
	case part.Role == model.RoleStacks:
		return model.CategoryStacks, fromLastElement(part, node.Path)
	case part.Role == model.RoleShared:
		return p.segmentCategory(), node.Path
	}
	return model.CategoryAnonymous, node.Path
}

// fromLastElement returns the end of a path, from the element that matches the last one of its part.
func fromLastElement(part model.Part, path string) string {
	for range strings.Count(part.Path, "/") + 1 {
		_, path, _ = strings.Cut(path, "/")
	}
	return path
}
