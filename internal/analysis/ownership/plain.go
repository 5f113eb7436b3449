package ownership

import (
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// InvalidEntry names the entry that says why a node's size cannot be right.
const InvalidEntry = "invalid"

// isPlain reports whether a node is a leaf of a plain tree, which is only summed.
func isPlain(node *model.Node) bool { return node.Kind != "" }

// claimed returns the size with which a node takes part in sharing out bytes.
func claimed(node *model.Node) model.Amount {
	if isPlain(node) {
		return model.Amount{}
	}
	return node.Size
}

// sum is what the parts of a node in a plain tree add up to.
type sum struct {
	size            int64
	unit            string
	kind            model.Kind
	hasParts, sized bool
	unlike          bool // the parts have different units
}

func (s *sum) add(part *Node, unlike bool) {
	if !s.hasParts {
		s.hasParts, s.unit, s.kind = true, part.Unit, part.Kind
	}
	if part.Kind != s.kind {
		s.kind = ""
	}
	s.unlike = s.unlike || unlike || part.Unit != s.unit
	s.sized = s.sized || part.Size.IsKnown()
	s.size = addSizes(s.size, min(max(part.Size.OrZero(), -largestSize), largestSize))
}

// sumPlainTrees fills in the nodes of plain trees, which have no sizes so far.
func (r *resolver) sumPlainTrees(nodes []Node) {
	if !slices.ContainsFunc(r.mentions, isPlain) {
		return
	}
	// A view that strays into a tree of claims is not added to it.
	claims, views := make([]sum, len(nodes)), make([]sum, len(nodes))
	plain := make([]bool, len(nodes))
	for n := len(nodes) - 1; n >= 0; n-- {
		node, total := &nodes[n], claims[n]
		switch own := node.Reported; {
		case own != nil && isPlain(own) && node.Leaf:
			node.Size, node.Unit, node.Kind, node.View = own.Size, own.Unit, own.Kind, own.View || own.Unit != ""
		case own == nil && !node.Size.IsKnown() && (total.hasParts || views[n].hasParts):
			node.View = !total.hasParts
			if node.View {
				total = views[n]
			}
			r.applySum(node, total)
		default:
			continue
		}
		plain[n] = true
		if !node.View {
			node.Effective = float64(node.Size.OrZero())
		}
		switch {
		case node.Parent == None:
		case node.View:
			views[node.Parent].add(node, total.unlike)
		default:
			claims[node.Parent].add(node, total.unlike)
		}
	}
	r.flagImpossible(nodes, plain)
}

func (r *resolver) applySum(node *Node, total sum) {
	node.Kind, node.Entries = total.kind, nil // entries describe single records
	switch {
	case total.unlike:
		r.problems.add(node.Proc, unlikeParts, node.Path)
	case total.sized:
		node.Size, node.Unit = model.Known(total.size), total.unit
		if max(total.size, -total.size) == largestSize {
			r.problems.add(node.Proc, sizeOverflow, node.Path)
		}
	default:
		node.Unit = total.unit
	}
}

// flagImpossible marks the nodes that are negative or exceed their root.
func (r *resolver) flagImpossible(nodes []Node, plain []bool) {
	// The closing rows of an exported ledger, which are in brackets, are negative by design.
	isLedger := map[model.ProcessID]bool{}
	for n := range nodes {
		if node := &nodes[n]; plain[n] && node.Size.OrZero() < 0 && strings.HasPrefix(path.Base(node.Path), "(") {
			isLedger[node.Proc] = true
		}
	}
	var root *Node
	for n := range nodes {
		node := &nodes[n]
		if node.Parent == None {
			root = node
		}
		flag := func(f fault, text string) {
			node.Entries = union(node.Entries, []model.Entry{model.TextEntry(InvalidEntry, text)})
			if node.Leaf {
				r.problems.add(node.Proc, f, node.Path)
			}
		}
		switch size := node.Size.OrZero(); {
		case !plain[n] || isLedger[node.Proc]:
		case size < 0:
			flag(keptNegative, "negative")
		case size > 0 && size > root.Size.OrZero() && root.Size.IsKnown() && root.View == node.View:
			flag(keptTooLarge, "larger than its tree")
		}
	}
}
