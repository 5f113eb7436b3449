package text

import (
	"fmt"
	"io"
	"strings"

	"github.com/memcensus/memcensus/internal/table/heaptable"
	"github.com/memcensus/memcensus/internal/units"
)

// WriteHeapGrowth writes the default report on two heap dumps. reopen is the
// command that reads the later one.
func WriteHeapGrowth(w io.Writer, g *heaptable.Growth, style Style, reopen string) error {
	headline := describeChange(g.Runtime+" heap", "shrank", g.Before.Bytes, g.After.Bytes)
	if g.Partial {
		headline = "A dump is cut, so what it lost shows as change. Of what is left:\n" + headline
	}
	sections := []string{style.Bold(headline) + "\n", classChanges(g, style)}
	if g.New != nil && g.New.Count > 0 {
		sections = append(sections, Wrap("", fmt.Sprintf("New since the first snapshot: %s in %s (--table objects).",
			units.Bytes(g.New.Bytes), countObjects(g.New.Count))))
	}
	paths, next := pathWriter{style: style}, "--table retainers"
	for i, holder := range g.Holders {
		title := fmt.Sprintf("%s %s keeps %s of them, %s", holder.Name, holder.ID, units.Count(holder.New.Count),
			units.Bytes(holder.New.Bytes))
		sections = append(sections, painted(title, style.Bold)+paths.draw(holder.Path))
		if i == 0 {
			next = "--object " + holder.ID
		}
	}
	return writeSections(w, append(sections, footer(g.Warnings, style, reopen, next)))
}

func classChanges(g *heaptable.Growth, style Style) string {
	const format, numbersWidth = "%10s  %11s  %10s  %s", 37
	if len(g.Changes) == 0 {
		return ""
	}
	lines := []string{style.Dim(fmt.Sprintf(format, "change", "objects", "now", "class"))}
	for _, c := range g.Changes {
		lines = append(lines, fmt.Sprintf(format, units.Change(c.After.Bytes-c.Before.Bytes),
			signedCount(c.After.Count-c.Before.Count),
			units.Bytes(c.After.Bytes), fitName(Safe(c.Class), Width-numbersWidth)))
	}
	if g.Others.Bytes != 0 || g.Others.Count != 0 {
		lines = append(lines, fmt.Sprintf(format, units.Change(g.Others.Bytes), signedCount(g.Others.Count), "",
			"(all others)"))
	}
	return strings.Join(lines, "\n") + "\n"
}

func signedCount(count int64) string {
	if count > 0 {
		return "+" + units.Count(count)
	}
	return units.Count(count)
}
