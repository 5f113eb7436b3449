package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	chartHeight = 3
	// A terminal lower than this has no chart.
	minHeightForChart = 16
	// fixedLines are the title, the totals, the columns' names, the note and the keys.
	fixedLines   = 5
	valueWidth   = 11
	minNameWidth = 20
)

func (s *screen) chartLines() int {
	if s.height < minHeightForChart {
		return 0
	}
	return chartHeight + 1
}

func (s *screen) listHeight() int { return max(1, s.height-fixedLines-s.chartLines()) }

func (s *screen) View() tea.View {
	lines := []string{s.title(), "Measuring…"}
	if s.whole != nil {
		rows := s.rows()
		lines = slices.Concat([]string{s.title(), s.totals()}, s.chart(), s.list(rows), []string{s.note(rows)})
	} else if s.ended {
		lines[1] = "The target ended before it could be measured."
	}
	lines = append(lines, s.keys())
	for i := range lines {
		lines[i] = ansi.Truncate(lines[i], s.width, "…")
	}
	view := tea.NewView(strings.Join(lines[:min(len(lines), max(s.height, 1))], "\n"))
	view.AltScreen = true
	return view
}

func (s *screen) title() string {
	names := []string{s.Title}
	for _, it := range s.opened {
		names = append(names, it.Value.label)
		if it.Value.proc != nil {
			names[len(names)-1] = it.Value.proc.Label()
		}
	}
	state := ""
	switch {
	case s.ended || s.whole != nil && s.current().Value.processes == 0:
		state = "ended"
	case s.paused:
		state = "paused"
	}
	trail := ansi.Truncate(text.Safe(strings.Join(names, " › ")), max(s.width-len(state)-1, 1), "…")
	return s.Style.Bold(pad(trail, s.width-len(state))) + s.Style.Warning(state)
}

func pad(words string, width int) string {
	return words + strings.Repeat(" ", max(0, width-ansi.StringWidth(words)))
}

func footprint(it *item) string {
	switch {
	case !it.Value.footprint.IsKnown():
	case it.Value.unread > 0:
		return "≥" + text.Size(it.Value.footprint)
	case it.Value.estimated:
		return "~" + text.Size(it.Value.footprint)
	}
	return text.Size(it.Value.footprint)
}

func (s *screen) totals() string {
	it := s.current()
	line := fmt.Sprintf("Footprint %s, peak %s", footprint(it), units.Bytes(s.history.of(it).peak))
	if it.Value.proc == nil {
		line += ", " + units.Plural(it.Value.processes, "process")
	}
	if change, known := s.history.change(it).Get(); known {
		line += fmt.Sprintf(", %s since %s", units.Change(change), units.Time(s.baselineTime))
	}
	return line
}

// chart draws the latest dumps from zero, the newest at the right.
func (s *screen) chart() []string {
	if s.chartLines() == 0 {
		return nil
	}
	cells := max(s.width-valueWidth, 0)
	t := s.history.of(s.current())
	recent, bars := t.recent[max(0, len(t.recent)-cells):], []rune(" ▁▂▃▄▅▆▇█")
	lines := make([]string, chartHeight+1)
	for level := range chartHeight {
		drawn := make([]rune, len(recent))
		for i, bytes := range recent {
			eighths := max(1, int(float64(bytes)/float64(max(t.peak, 1))*8*chartHeight))
			drawn[i] = bars[min(max(eighths-8*(chartHeight-1-level), 0), 8)]
		}
		label := map[int]string{0: units.Bytes(t.peak), chartHeight - 1: "0"}[level]
		lines[level] = s.Style.Dim(fmt.Sprintf("%*s ", valueWidth-1, label)) + string(drawn)
	}
	return lines
}

type column struct {
	name  string
	order order
	cell  func(*item) string
}

// columns returns as many as fit, the most telling first.
func (s *screen) columns() []column {
	columns := []column{{"footprint", byFootprint, footprint}}
	if s.history.hasBaseline {
		change := func(i *item) string { return text.Cell(table.Change, table.Amount(s.history.change(i))) }
		columns = append(columns, column{"change", byChange, change})
	}
	rss := column{"rss", byRSS, func(i *item) string { return text.Size(i.Value.rss) }}
	peak := column{"peak", byPeak, func(i *item) string { return units.Bytes(s.history.of(i).peak) }}
	switch len(s.opened) {
	case 0:
		count := func(i *item) string { return strconv.Itoa(i.Value.processes) }
		columns = append(columns, peak, column{"processes", orders, count}, rss)
	case 1:
		pid := func(i *item) string { return strconv.Itoa(i.Value.proc.PID) }
		columns = append(columns, peak, column{"pid", orders, pid}, rss)
	default:
		columns = append(columns, peak)
	}
	if s.current().Value.swap.OrZero() > 0 {
		columns = append(columns, column{"swap", orders, func(i *item) string { return text.Size(i.Value.swap) }})
	}
	return columns[:min(len(columns), max(1, (s.width-minNameWidth)/valueWidth))]
}

func (s *screen) list(rows []row) []string {
	columns := s.columns()
	line := func(name string, cell func(column) string) string {
		var values strings.Builder
		for _, c := range columns {
			fmt.Fprintf(&values, "%*s", valueWidth, cell(c))
		}
		return pad(ansi.Truncate(values.String()+"  "+name, s.width, "…"), s.width)
	}
	mark := func(name string, o order) string { return map[bool]string{true: "▾"}[o == s.order] + name }
	heading := mark([]string{"program", "process", "ledger"}[len(s.opened)], byName)
	lines := []string{s.Style.Dim(line(heading, func(c column) string { return mark(c.name, c.order) }))}
	cursor, height := s.cursor(rows), s.listHeight()
	first := max(0, min(cursor-height/2, len(rows)-height))
	for i, r := range rows[first:min(first+height, len(rows))] {
		drawn := line(r.branch+text.Safe(r.Value.label), func(c column) string { return c.cell(r.item) })
		if first+i == cursor {
			// Reverse video is no colour, so NO_COLOR keeps it.
			drawn = "\x1b[7m" + drawn + "\x1b[m"
		}
		lines = append(lines, drawn)
	}
	return append(lines, make([]string, height+1-len(lines))...)
}

// note explains the selected row, or why there is none.
func (s *screen) note(rows []row) string {
	current := s.current()
	var note string
	switch {
	case s.typing:
		return "filter: " + text.Safe(s.filter) + "▏"
	case s.filter != "":
		note = fmt.Sprintf("%s for %q; Esc shows all", units.Plural(len(rows), "row"), s.filter)
	case s.ended:
		note = "The target has ended; these are its last values."
	case current.Value.proc != nil && s.ledgerError != nil && current.Value.processes > 0:
		note = s.ledgerError.Error()
	case current.Value.proc != nil && s.inspecting && len(rows) == 0:
		note = "Measuring…"
	case current.Value.proc != nil:
		note = cmp.Or(current.Value.missing, strings.Join(current.Value.proc.Args, " "))
	case len(rows) > 0 && len(s.opened) == 1:
		selected := rows[s.cursor(rows)]
		note = cmp.Or(selected.Value.missing, strings.Join(selected.Value.proc.Args, " "))
	case current.Value.unread > 0:
		note = fmt.Sprintf("%s could not be read; root sees all.", units.Plural(current.Value.unread, "process"))
	case current.Value.estimated:
		note = "~ marks an estimate from cheap counters."
	}
	return s.Style.Dim(text.Safe(note))
}

func (s *screen) keys() string {
	keys := [][2]string{
		{"Enter", "open"}, {"Esc", "back"}, {"s", "sort"}, {"/", "filter"},
		{"b", "baseline"}, {"Space", "pause"}, {"q", "quit"},
	}
	if s.typing {
		keys = [][2]string{{"Enter", "keep"}, {"Esc", "clear"}}
	}
	var parts []string
	for _, key := range keys {
		parts = append(parts, s.Style.Bold(key[0])+" "+key[1])
	}
	// The last key, which leaves, must stay in view.
	for len(parts) > 1 && ansi.StringWidth(strings.Join(parts, "  ")) > s.width {
		parts = slices.Delete(parts, len(parts)-2, len(parts)-1)
	}
	return strings.Join(parts, "  ")
}
