package text

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/tree"
	"github.com/memcensus/memcensus/internal/units"
)

// TreeLayout says how a tree of amounts is drawn.
type TreeLayout struct {
	Style Style
	Kind  table.Kind // of the values
	// Title, unless empty, replaces the name of the root.
	Title string
	// Sampled marks every value with "~".
	Sampled bool
	// Parts below this fraction of the root, or beyond MaxParts, are folded into one line.
	Smallest float64
	MaxParts int
	// Joint goes between a node and its only child, which share a line.
	Joint string
	// Silent is a name that is left out of a shared line.
	Silent string
	// GrowthLevels is how many levels show a notable change since Before.
	GrowthLevels int
	Before       map[*tree.Sum]int64
	// KeepsOwnLine is the depth up to which nodes never share a line.
	KeepsOwnLine int
	// CoarseFrom, unless 0, is the depth from which on trees as deep as a browser's are
	// kept short: parts must be larger, and negligible siblings do not keep a node from sharing its line.
	CoarseFrom int
	// Via divides a node by the functions that are folded beneath it. A tree that has it is a summary of stacks,
	// in which negligible parts get no line.
	Via map[*tree.Sum]*tree.Sum
	// Estimated marks single values with "~".
	Estimated map[*tree.Sum]bool
	// Counts has the number of objects in some nodes.
	Counts map[*tree.Sum]int64
}

// The joints between the functions of a stack.
const calls, calledBy = " › ", " ‹ "

const (
	// valuesWidth is the room for a value and its percentage, and minNameWidth the least for a name.
	valuesWidth, minNameWidth = 18, 30
	// From CoarseFrom on, parts must be coarseFactor times as large, and 1/negligibleDivisor of a line is ignored.
	coarseFactor, negligibleDivisor = 4, 200
	// A change is notable if it exceeds both minNotableChange and 1/notableChangeDivisor of the root.
	minNotableChange, notableChangeDivisor = 1 << 20, 50
	// A folded function is named if it has more than 1/notableViaDivisor of its line.
	notableViaDivisor = 5
	// In a summary of stacks, 1/negligibleCallersDivisor of a line is ignored.
	negligibleCallersDivisor = 33
)

// part is a node that gets a line, and its earlier value.
type part struct {
	*tree.Sum
	before int64
}

// Draw returns the tree, one node a line.
func (l TreeLayout) Draw(root *tree.Sum) string {
	var out strings.Builder
	l.draw(&out, root, part{root, l.Before[root]}, "", "", 0)
	return out.String()
}

func (l TreeLayout) draw(out *strings.Builder, root *tree.Sum, own part, branch, stem string, depth int) {
	if l.CoarseFrom > 0 && depth == l.CoarseFrom {
		l.Smallest *= coarseFactor
	}
	chain, last := own.Chain(func(parent *tree.Sum) bool {
		return depth >= l.KeepsOwnLine && l.isOnePart(own.Sum, parent, depth)
	})
	if depth == 0 {
		chain[0] = cmp.Or(l.Title, chain[0])
	}
	var names []string
	for i, name := range chain {
		if i == 0 || name != l.Silent {
			names = append(names, Safe(name))
		}
	}
	lines := breakLine(names, l.Joint, valuesWidth, branch)
	if count := l.Counts[last]; count > 0 {
		lines[len(lines)-1] += l.Style.Dim("  " + units.Plural(int(count), "object"))
	}
	if change := own.Value - own.before; depth < l.GrowthLevels && isNotable(change, root.Value) {
		note := "  " + units.Change(change)
		if depth == 0 {
			note += " since the start"
		}
		lines[len(lines)-1] += l.Style.Dim(note)
	}
	parts := l.fold(root, last)
	if via := l.Via[own.Sum]; via != nil {
		lines = append(lines, viaLine(l.Style, notableNames(via, own.Value), roomBeside(valuesWidth, branch))...)
	}
	values := l.values(root, own.Sum, l.Estimated[own.Sum] || l.Estimated[last])
	out.WriteString(treeLines(l.Style, values, valuesWidth, branch, stem, lines))
	for i, part := range parts {
		branch, below := Branch(stem, i == len(parts)-1)
		l.draw(out, root, part, branch, below, depth+1)
	}
}

// treeLines draws the lines of one node. The first has its values, which take up margin columns.
func treeLines(style Style, values string, margin int, branch, stem string, lines []string) string {
	return values + style.Dim(branch) + strings.Join(lines, "\n"+strings.Repeat(" ", margin)+style.Dim(stem)) + "\n"
}

// Branch returns the lines that lead from a stem to a child, and the stem for that child's children.
func Branch(stem string, isLast bool) (branch, below string) {
	if isLast {
		return stem + "└─ ", stem + "   "
	}
	return stem + "├─ ", stem + "│  "
}

// isOnePart reports whether the first child of node makes up the line that own begins.
func (l TreeLayout) isOnePart(own, node *tree.Sum, depth int) bool {
	rest := own.Value - node.Children[0].Value
	switch {
	case l.Via != nil:
		return rest <= own.Value/negligibleCallersDivisor
	case l.CoarseFrom > 0 && depth >= l.CoarseFrom:
		return rest >= 0 && rest <= own.Value/negligibleDivisor
	}
	return rest == 0 && node.HasLoneChild()
}

func isNotable(change, whole int64) bool {
	return max(change, -change) > max(whole/notableChangeDivisor, minNotableChange)
}

// roomBeside returns the columns that are left for names.
func roomBeside(margin int, branch string) int {
	return max(Width-margin-utf8.RuneCountInString(branch), minNameWidth)
}

// notableNames returns the names of a node's children that are a notable part of a whole.
func notableNames(node *tree.Sum, whole int64) (names []string) {
	for _, child := range node.Children {
		if child.Value > whole/notableViaDivisor {
			names = append(names, child.Name)
		}
	}
	return names
}

// viaLine returns a line with as many of the folded functions as fit, or none if there are none.
func viaLine(style Style, functions []string, room int) []string {
	if len(functions) == 0 {
		return nil
	}
	const label = "via "
	line := label + ShortenFunction(Safe(functions[0]), room-len(label))
	for _, function := range functions[1:] {
		if longer := line + ", " + Safe(function); utf8.RuneCountInString(longer) <= room {
			line = longer
		}
	}
	return []string{style.Dim(line)}
}

// breakLine spreads a chain of names over as many lines as it needs, beside a margin and a branch.
func breakLine(names []string, joint string, margin int, branch string) []string {
	room, shorten := roomBeside(margin, branch), Shorten
	if joint == calls || joint == calledBy {
		shorten = ShortenFunction
	}
	lines, lead := []string{shorten(names[0], room)}, strings.TrimLeft(joint, " ")
	for _, name := range names[1:] {
		if last := &lines[len(lines)-1]; utf8.RuneCountInString(*last+joint+name) <= room {
			*last += joint + name
		} else {
			lines = append(lines, lead+shorten(name, room-utf8.RuneCountInString(lead)))
		}
	}
	return lines
}

// fold returns the children of a node that are worth a line, and one part for the rest.
func (l TreeLayout) fold(root, node *tree.Sum) []part {
	var shown, small []part
	for _, child := range node.Children {
		isLarge := float64(max(child.Value, -child.Value)) >= l.Smallest*float64(root.Value)
		switch own := (part{child, l.Before[child]}); {
		case child.Value == 0:
		case isLarge && (l.MaxParts == 0 || len(shown) < l.MaxParts):
			shown = append(shown, own)
		default:
			small = append(small, own)
		}
	}
	if len(shown) == 0 {
		return nil
	}
	if len(small) == 0 || len(small) == 1 && (l.Via == nil || small[0].Value > root.Value/negligibleCallersDivisor) {
		return append(shown, small...)
	}
	rest := part{Sum: &tree.Sum{Name: fmt.Sprintf("(%d more)", len(small))}}
	for _, own := range small {
		rest.Value, rest.before = rest.Value+own.Value, rest.before+own.before
	}
	return append(shown, rest)
}

func (l TreeLayout) values(root, node *tree.Sum, isEstimate bool) string {
	value := Cell(l.Kind, node.Value)
	if l.Sampled || isEstimate {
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
