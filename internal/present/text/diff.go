package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/units"
)

// WriteDiffAnswer writes the default report of a diff. reopen is the command that made it.
func WriteDiffAnswer(w io.Writer, a *diff.Overview, style Style, reopen string) error {
	var next string
	for _, changes := range a.Sections {
		if changes.Root.Value.Largest > 0 {
			next = tableFlag(changes.Name)
		}
	}
	if n, known := a.StacksTo.Get(); known {
		next += fmt.Sprintf(" --to %d", n)
	}
	return writeSections(w, append(diffSections(a, style), footer(a.Warnings, style, reopen, next)))
}

// diffSections returns the headline and the trees of a diff's default report.
func diffSections(a *diff.Overview, style Style) []string {
	sections := []string{diffHeadline(a, style)}
	for _, changes := range a.Sections {
		layout := changeLayout{changes: changes, style: style, smallest: smallestInSummary, maxParts: maxChanges}
		sections = append(sections, layout.draw())
	}
	return sections
}

// WriteChanges writes one table of a diff as a tree, with at most limit parts under a node.
func WriteChanges(w io.Writer, changes *diff.Changes, limit int, style Style) error {
	layout := changeLayout{changes: changes, style: style, smallest: smallestPart, maxParts: 2 * maxParts}
	if limit > 0 {
		layout.smallest, layout.maxParts = 0, limit
	}
	_, err := io.WriteString(w, layout.draw())
	return err
}

func diffHeadline(a *diff.Overview, style Style) string {
	if a.Processes == nil || !a.Processes.IsComparable() || a.Processes.Root.Value.Amounts == [2]int64{} {
		if len(a.Sections) == 0 {
			return "The two hold nothing that can be compared.\n"
		}
		return ""
	}
	total := a.Processes.Root.Value.Amounts
	line := describeChange("Footprint", "fell", total[diff.Before], total[diff.After])
	if len(a.Before.Dumps) == 1 && len(a.After.Dumps) == 1 {
		return style.Bold(line) + "\n"
	}
	from, to := a.Processes.Dumps[diff.Before].OrZero(), a.Processes.Dumps[diff.After].OrZero()
	return style.Bold(line) + "\n" + style.Dim(fmt.Sprintf("dump %d at %s, against dump %d at %s",
		from, units.Time(a.Before.Dumps[from].Time), to, units.Time(a.After.Dumps[to].Time))) + "\n"
}

// changeLayout draws what changed, the largest change beneath a node first.
type changeLayout struct {
	changes *diff.Changes
	style   Style
	// Parts whose largest change is below this fraction of the tree's, or beyond
	// maxParts, are folded into one line.
	smallest float64
	maxParts int
	out      strings.Builder
}

// maxChanges is how many parts of a node the default report of a diff shows.
const maxChanges = 6

const changeFormat, changeValuesWidth = "%11s %10s  ", 24

func (l *changeLayout) draw() string {
	root, isStacks := l.changes.Root, l.changes.Name == diff.Stacks
	hasParts := func(role *diff.Node) bool { return len(l.fold(role)) > 0 }
	if root.Value.Largest == 0 && !slices.ContainsFunc(root.Children, hasParts) {
		if isStacks && root.Value.Variance > 0 {
			return "No stack changed by more than sampling noise.\n"
		}
		return "Nothing changed in the " + l.changes.Name + ".\n"
	}
	l.out.WriteString(l.style.Dim(fmt.Sprintf(changeFormat, "change", "now")+l.changes.Name) + "\n")
	for _, role := range l.fold(root) {
		l.drawNode(role, "", "")
	}
	return l.out.String()
}

func (l *changeLayout) drawNode(node *diff.Node, branch, stem string) {
	isRole := node.Parent == l.changes.Root
	joint, keepsOwnLine := "/", isRole
	switch {
	case l.changes.Blamed != nil:
		isHeap := node.Parent != nil && node.Parent.Parent == l.changes.Root
		joint, keepsOwnLine = calledBy, isRole || isHeap
	case l.changes.Name == diff.Stacks:
		joint = calls
	}
	via := l.changes.Blamed[node].Via
	// A stack that ends where others go on has a leaf with no name.
	names, parts := []string{cmp.Or(l.name(node), "(itself)")}, l.fold(node)
	if isRole {
		names[0] += describeCounts(l.changes.Counts[node.Name])
	}
	shown := node
	for !keepsOwnLine && l.isAllIn(node, parts) {
		node, parts = parts[0], l.fold(parts[0])
		if node.Name != "" && node.Name != ledger.Unattributed {
			shown, names = node, append(names, l.name(node))
		}
	}
	lines := breakLine(names, joint, changeValuesWidth, branch)
	if via != "" {
		lines = append(lines, viaLine(l.style, []string{via}, roomBeside(changeValuesWidth, branch))...)
	}
	values := l.values(shown)
	if isRole && l.changes.Name == diff.Stacks && len(node.Children) > 1 {
		// Heaps overlap, so they have no sum.
		values = strings.Repeat(" ", changeValuesWidth)
	}
	l.out.WriteString(treeLines(l.style, values, changeValuesWidth, branch, stem, lines))
	for i, part := range parts {
		branch, below := Branch(stem, i == len(parts)-1)
		l.drawNode(part, branch, below)
	}
}

func (l *changeLayout) name(node *diff.Node) string {
	return Safe(origin.WithPlace(node.Name, l.changes.Blamed[node].Place))
}

// A part counts as the whole change if its siblings change by at most 1/negligibleChangeDivisor as much.
const negligibleChangeDivisor = 50

// isAllIn reports whether one part is as good as the whole change, and so shares its line.
func (l *changeLayout) isAllIn(node *diff.Node, parts []*diff.Node) bool {
	if len(parts) == 0 || len(parts) > 2 || len(parts) == 2 && parts[1].Parent != nil {
		return false
	}
	rest := node.Value.Change() - parts[0].Value.Change()
	return max(rest, -rest) <= parts[0].Value.Largest/negligibleChangeDivisor
}

func describeCounts(counts [2]int64) string {
	switch before, after := counts[diff.Before], counts[diff.After]; {
	case before == 0 && after > 0:
		return " (new)"
	case before > 0 && after == 0:
		return " (gone)"
	case before != after:
		return fmt.Sprintf(" ×%d → ×%d", before, after)
	case after > 1:
		return fmt.Sprintf(" ×%d", after)
	}
	return ""
}

func (l *changeLayout) values(node *diff.Node) string {
	change, now := units.Change(node.Value.Change()), units.Bytes(node.Value.Amounts[diff.After])
	if node.Value.Unit != "" || l.changes.IsCount {
		change, now = signedCount(node.Value.Change()), units.Count(node.Value.Amounts[diff.After])
	}
	if node.Value.Variance > 0 {
		change = "~" + change
	}
	return fmt.Sprintf("%11s ", change) + l.style.Dim(fmt.Sprintf("%10s", now)) + "  "
}

// fold returns the parts of a node that are worth a line, and one for the rest.
func (l *changeLayout) fold(node *diff.Node) []*diff.Node {
	var shown []*diff.Node
	rest, folded := &diff.Node{}, 0
	least := l.smallest * float64(l.changes.Root.Value.Largest)
	for _, part := range node.Children {
		switch {
		case !part.Value.IsKnown() || part.Value.Aside || part.Value.Largest == 0 && part.Value.Change() == 0:
		case part.Value.Largest > 0 && float64(part.Value.Largest) >= least && len(shown) < l.maxParts:
			shown = append(shown, part)
		default:
			rest.Value.Amounts[diff.Before] += part.Value.Amounts[diff.Before]
			rest.Value.Amounts[diff.After] += part.Value.Amounts[diff.After]
			rest.Value.Variance, folded = rest.Value.Variance+part.Value.Variance, folded+1
			rest.Value.Largest = max(rest.Value.Largest, part.Value.Largest)
		}
	}
	if len(shown) == 0 || folded == 0 {
		return shown
	}
	rest.Name = fmt.Sprintf("(%d more)", folded)
	if rest.Value.Largest == 0 {
		rest.Name = fmt.Sprintf("(%d within noise)", folded)
	}
	return append(shown, rest)
}
