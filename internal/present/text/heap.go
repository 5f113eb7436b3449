package text

import (
	"fmt"
	"io"

	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/heaptable"
	"github.com/memcensus/memcensus/internal/tree"
	"github.com/memcensus/memcensus/internal/units"
)

// WriteHeapReport writes the default report on a heap dump: who holds the
// memory, then the path to each holder. reopen is the command that reads the dump again.
func WriteHeapReport(w io.Writer, a *heaptable.RetainerReport, style Style, reopen string) error {
	headline := fmt.Sprintf("%s heap of %s in %s", a.Runtime, Qualified(a.Total.Bytes, a.Partial, false),
		countObjects(a.Total.Count))
	layout := TreeLayout{Style: style, Kind: table.Bytes, KeepsOwnLine: 3}
	sections := []string{style.Bold(headline) + "\n", layout.Draw(a.Overview)}
	if a.Division != nil {
		layout.MaxParts = maxParts
		sections = append(sections, layout.Draw(a.Division))
	}

	paths := pathWriter{style: style}
	for i, finding := range a.Findings {
		if i == maxFindingsOfAKind {
			sections = append(sections, fmt.Sprintf("Further findings are in --table findings (%d).\n",
				len(a.Findings)-i))
			break
		}
		sections = append(sections, painted("Leak: "+finding.Text, style.Bold)+paths.draw(finding.Path))
	}
	for _, retainer := range a.Retainers {
		sections = append(sections, retainerLines(retainer, &paths))
	}

	var notes string
	for _, note := range a.Notes {
		notes += Wrap("", note)
	}
	next := "--table classes"
	if len(a.Findings) > 0 {
		next = "--object " + a.Findings[0].Largest.ID
	} else if len(a.Retainers) > 0 {
		next = "--object " + a.Retainers[0].Accumulation.ID
	}
	return writeSections(w, append(sections, notes+painted(a.Method, style.Dim), footer(a.Warnings, style, reopen, next)))
}

func retainerLines(r heaptable.Retainer, paths *pathWriter) string {
	title, via := fmt.Sprintf("%s %s retains %s", r.Name, r.ID, units.Bytes(r.Bytes)), "accumulates"
	switch {
	case r.Peers > 1:
		title = fmt.Sprintf("%s instances of %s retain %s; the largest:",
			units.Count(r.Peers), r.Name, units.Bytes(r.Bytes))
		via = "all together"
	case r.Rest:
		title, via = fmt.Sprintf("%s %s retains a further %s", r.Name, r.ID, units.Bytes(r.Bytes)), "the rest"
	}
	var contents []linkLine
	if len(r.Contents) > 1 || (len(r.Contents) == 1 && r.Contents[0].Shallow != r.Accumulation.Shallow) {
		contents = contentLines(via, r.Contents)
	}
	return painted(title, paths.style.Bold) + paths.draw(r.Path, contents...)
}

// contentLines returns a line for each of the largest classes of some objects.
func contentLines(via string, shares []heaptable.Share) []linkLine {
	var lines []linkLine
	for i, share := range shares {
		branch, _ := Branch("", i == len(shares)-1)
		lines = append(lines, linkLine{size: units.Bytes(share.Shallow), via: via,
			comment: branch + heaptable.Several(share.Count, share.Class)})
		via = ""
	}
	return lines
}

func countObjects(count int64) string { return units.Plural(int(count), "object") }

// WriteFirstRows writes the start of a table as text, and says so if there is more.
func WriteFirstRows(w io.Writer, t *table.Table, count int) error {
	first, isCut := *t, false
	first.Rows = func(yield func([]any, error) bool) {
		written := 0
		for row, err := range t.Rows {
			isCut = written == count
			if isCut || !yield(row, err) {
				return
			}
			written++
		}
	}
	err := WriteTable(w, &first, Plain)
	if err == nil && isCut {
		_, err = fmt.Fprintf(w, "\nThese are the first %d rows; --limit N shows more, "+
			"and --format json or csv all.\n", count)
	}
	return err
}

// WriteDominatorTree draws a heap's dominator tree, with at most limit parts to a node.
func WriteDominatorTree(w io.Writer, root *tree.Sum, limit int, style Style) error {
	const everyDepth = 1 << 10
	layout := TreeLayout{
		Style: style, Kind: table.Bytes, Smallest: smallestPart, MaxParts: limit, KeepsOwnLine: everyDepth,
	}
	_, err := io.WriteString(w, layout.Draw(root))
	return err
}
