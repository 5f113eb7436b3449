package text

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// TreeLayout says how a table.Tree is drawn.
type TreeLayout struct {
	Style Style
	Kind  table.Kind // of the values
	// Sampled marks every value with "~".
	Sampled bool
	// Parts below this fraction of the root, or beyond MostParts, are folded into one line.
	Smallest  float64
	MostParts int
	// Joint goes between a node and its only child, which share a line.
	Joint string
	// Silent is a name that says nothing when it is an only child.
	Silent string
	// GrowthLevels is how many levels show a notable change since Tree.Before.
	GrowthLevels int
	// KeepsOwnLine is the depth up to which nodes never share a line.
	KeepsOwnLine int
	// CoarseFrom, unless 0, is the depth from which on trees as deep as a browser's are
	// kept short: parts must be four times as large, and crumbs break no shared line.
	CoarseFrom int
}

// figuresWidth is the room for a value and its percentage.
const figuresWidth = 18

// Draw returns the tree, one node a line.
func (l TreeLayout) Draw(root *table.Tree) string {
	var out strings.Builder
	l.draw(&out, root, root, "", "", 0)
	return out.String()
}

func (l TreeLayout) draw(out *strings.Builder, root, node *table.Tree, branch, stem string, depth int) {
	names := []string{Safe(node.Name)}
	if l.CoarseFrom > 0 && depth == l.CoarseFrom {
		l.Smallest *= 4
	}
	own := node
	for depth >= l.KeepsOwnLine && l.isOnePart(own, node, depth) {
		node = node.Children[0]
		if node.Name != l.Silent {
			names = append(names, Safe(node.Name))
		}
	}
	parts := l.fold(root, node)

	room := max(Width-figuresWidth-utf8.RuneCountInString(branch), 30)
	lines := l.breakLine(names, room)
	if change := own.Value - own.Before; depth < l.GrowthLevels && isNotable(change, root.Value) {
		note := "  " + units.Change(change)
		if depth == 0 {
			note += " since the start"
		}
		lines[len(lines)-1] += l.Style.Dim(note)
	}
	out.WriteString(l.figures(root, own) + l.Style.Dim(branch) + lines[0] + "\n")
	for _, line := range lines[1:] {
		out.WriteString(strings.Repeat(" ", figuresWidth) + l.Style.Dim(stem) + line + "\n")
	}
	for i, part := range parts {
		if i < len(parts)-1 {
			l.draw(out, root, part, stem+"├─ ", stem+"│  ", depth+1)
		} else {
			l.draw(out, root, part, stem+"└─ ", stem+"   ", depth+1)
		}
	}
}

// isOnePart reports whether the first part of node makes up the line that own begins.
func (l TreeLayout) isOnePart(own, node *table.Tree, depth int) bool {
	if len(node.Children) == 0 {
		return false
	}
	rest := own.Value - node.Children[0].Value
	if l.CoarseFrom > 0 && depth >= l.CoarseFrom {
		return rest >= 0 && rest <= own.Value/200
	}
	return rest == 0 && len(node.Children) == 1
}

func isNotable(change, whole int64) bool { return max(change, -change) > max(whole/50, 1<<20) }

// breakLine spreads a chain of names over as many lines as it needs.
func (l TreeLayout) breakLine(names []string, room int) []string {
	lines := []string{Shorten(names[0], room)}
	for _, name := range names[1:] {
		if last := &lines[len(lines)-1]; utf8.RuneCountInString(*last+l.Joint+name) <= room {
			*last += l.Joint + name
		} else {
			lines = append(lines, Shorten(strings.TrimLeft(l.Joint, " ")+name, room))
		}
	}
	return lines
}

// fold returns the parts of a node that are worth a line, and one for the rest.
func (l TreeLayout) fold(root, node *table.Tree) []*table.Tree {
	var shown, small []*table.Tree
	for _, part := range node.Children {
		switch {
		case part.Value == 0:
		case float64(max(part.Value, -part.Value)) >= l.Smallest*float64(root.Value) && (l.MostParts == 0 || len(shown) < l.MostParts):
			shown = append(shown, part)
		default:
			small = append(small, part)
		}
	}
	switch {
	case len(shown) == 0:
		return nil
	case len(small) == 0:
		return shown
	case len(small) == 1:
		return append(shown, small[0])
	}
	rest := &table.Tree{Name: fmt.Sprintf("(%d more)", len(small))}
	for _, part := range small {
		rest.Add(nil, part.Value, part.Before)
	}
	return append(shown, rest)
}

func (l TreeLayout) figures(root, node *table.Tree) string {
	value := Cell(l.Kind, node.Value)
	if l.Sampled {
		value = "~" + value
	}
	percent := ""
	switch share := 100 * float64(node.Value) / float64(root.Value); {
	case root.Value == 0:
	case share > -0.5 && share < 0.5:
		percent = "<1%"
	default:
		percent = fmt.Sprintf("%.0f%%", share)
	}
	return fmt.Sprintf("%10s ", value) + l.Style.Dim(fmt.Sprintf("%5s", percent)) + "  "
}
