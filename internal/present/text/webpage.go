package text

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/units"
)

// WritePage writes the answer of `page`, for its last measurement. reopen is the
// command that shows the recording again, if it was kept.
func WritePage(w io.Writer, recording *model.Recording, style Style, reopen string) error {
	var totals []string
	var page *model.WebPage
	var first int64
	for n := range recording.Dumps {
		dump, err := recording.Load(n)
		if err != nil {
			return err
		}
		page = &dump.WebPage
		if n == 0 {
			first = pageBytes(page)
		}
		totals = append(totals, units.Bytes(pageBytes(page)))
	}
	out := drawPage(recording, page, style) + "\n"
	if len(totals) > 1 {
		out += Wrap("", fmt.Sprintf("That is the last of %d rounds: %s (%s in all).",
			len(totals), strings.Join(totals, ", "), units.Change(pageBytes(page)-first)))
	}
	last := recording.Dumps[len(recording.Dumps)-1]
	out += Wrap("", fmt.Sprintf("The whole browser has a footprint of %s in %s.",
		Qualified(last.Footprint, last.LowerBound, last.Estimated), units.Plural(last.Processes, "process")))
	if reopen != "" {
		out += style.Dim("next:") + " " + Safe(reopen) + "\n"
	}
	_, err := io.WriteString(w, out)
	return err
}

// WriteJSONLine writes a value on one line, safe for a terminal.
func WriteJSONLine(w io.Writer, value any) error {
	_, err := w.Write(append(appendJSON(nil, value), '\n'))
	return err
}

// webPage returns the section of a report on a dump that measured a web page.
func webPage(a *prose.Narrative, style Style) string {
	if a.Analyzed == nil || len(a.Analyzed.Dump.WebPage.Contexts) == 0 {
		return ""
	}
	return drawPage(a.Recording, &a.Analyzed.Dump.WebPage, style)
}

func pageBytes(page *model.WebPage) (sum int64) {
	for _, entry := range page.Entries {
		sum += entry.Bytes.OrZero()
	}
	return sum
}

// pageDrawing draws a page as its tree of frames and workers, each with its own bytes.
type pageDrawing struct {
	strings.Builder
	*model.WebPage
	recording *model.Recording
	style     Style
	// marks has a letter for each entry with several contexts, by its position.
	marks map[int]string
}

// pageValues is the room for a line's bytes, method and pid, and minURLWidth the least for its name.
const pageValues, minURLWidth = 31, 24

func drawPage(recording *model.Recording, page *model.WebPage, style Style) string {
	d := &pageDrawing{WebPage: page, recording: recording, style: style, marks: map[int]string{}}
	d.WriteString(style.Bold(d.headline()) + "\n\n")
	d.WriteString(style.Dim(fmt.Sprintf("%10s  %-8s %8s  %s", "own bytes", "method", "pid", "frame or worker")) + "\n")
	d.drawChildren(0, "")
	for i, entry := range page.Entries {
		if len(entry.Contexts) == 0 {
			d.line(i, "", Safe(prose.UnownedMemory(entry.Type)))
		}
	}
	if len(d.marks) > 0 {
		d.WriteString("\n" + Wrap("", "Lines with the same letter could not be told apart; the first has their sum."))
	}
	for _, entry := range page.Entries {
		if entry.Missing != "" && len(entry.Contexts) > 0 && page.Context(entry.Contexts[0]) != nil {
			url := page.Context(entry.Contexts[0]).URL
			warning := fmt.Sprintf("no %s size for %s: %s", entry.Type, url, entry.Missing)
			d.WriteString(Labelled("warning:", style.Warning, warning))
		}
	}
	return d.String()
}

func (d *pageDrawing) headline() string {
	frames := 0
	for _, context := range d.Contexts {
		if context.Scope == model.ScopeWindow {
			frames++
		}
	}
	incomplete := slices.ContainsFunc(d.Entries, func(e model.WebPageEntry) bool { return !e.Bytes.IsKnown() })
	line := "Page memory " + Qualified(pageBytes(d.WebPage), incomplete, false) + ", " + units.Plural(frames, "frame")
	if workers := len(d.Contexts) - frames; workers > 0 {
		line += " and " + units.Plural(workers, "worker")
	}
	return line
}

func (d *pageDrawing) drawChildren(parent int, stem string) {
	var canvases, children []int
	for i, entry := range d.Entries {
		if entry.Type == model.MemoryCanvas && len(entry.Contexts) > 0 && entry.Contexts[0] == parent {
			canvases = append(canvases, i)
		}
	}
	// Children come after their parent, so even a damaged file has no circle.
	for number := parent + 1; number <= len(d.Contexts); number++ {
		if d.Context(number).Parent == parent {
			children = append(children, number)
		}
	}
	for i := range len(canvases) + len(children) {
		var branch, below string
		if parent != 0 {
			branch, below = Branch(stem, i == len(canvases)+len(children)-1)
		}
		if i < len(canvases) {
			d.line(canvases[i], branch, "(canvas)")
			continue
		}
		d.drawContext(children[i-len(canvases)], branch)
		d.drawChildren(children[i-len(canvases)], below)
	}
}

func (d *pageDrawing) drawContext(number int, branch string) {
	for i, entry := range d.Entries {
		if entry.Type != model.MemoryJavaScript || !slices.Contains(entry.Contexts, number) {
			continue
		}
		d.line(i, branch, d.name(d.Context(number)))
	}
}

// name returns the label of a frame or worker. It leaves out the origin where it is the top frame's.
func (d *pageDrawing) name(context *model.Context) string {
	address := context.URL
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" && context != &d.Contexts[0] {
		address = strings.TrimPrefix(address, parsed.Scheme+"://")
		if parsed.Scheme+"://"+parsed.Host == d.Contexts[0].Origin {
			address = strings.TrimPrefix(address, parsed.Host)
		}
	}
	kind := prose.WorkerKinds[context.Scope]
	switch {
	case context.ContainerID != "":
		kind = "#" + context.ContainerID
	case kind == "" && context.Parent == 0 && context != &d.Contexts[0]:
		kind = "popup"
	}
	return Safe(strings.TrimPrefix(kind+" "+address, " "))
}

// line draws an entry. Of one that several contexts share, only the first line has the bytes.
func (d *pageDrawing) line(position int, branch, name string) {
	entry, pid := d.Entries[position], unknown
	bytes := Size(entry.Bytes)
	switch {
	case len(entry.Contexts) <= 1 || entry.Type != model.MemoryJavaScript:
	case d.marks[position] == "":
		d.marks[position] = fmt.Sprintf("[%c]", 'a'+len(d.marks)%26)
		name = d.marks[position] + " " + name
	default:
		bytes = "in " + d.marks[position]
	}
	if entry.Proc != 0 {
		pid = strconv.Itoa(d.recording.Proc(entry.Proc).PID)
	}
	details := fmt.Sprintf("%-8s %8s  ", Safe(cmp.Or(entry.Method, unknown)), pid)
	room := max(Width-pageValues-utf8.RuneCountInString(branch), minURLWidth)
	fmt.Fprintf(d, "%10s  %s%s\n", bytes, d.style.Dim(details+branch), Shorten(name, room))
}
