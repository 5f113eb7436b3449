package meminfo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
)

// Limits of a text.
const (
	MaxReports   = 100_000
	maxRows      = 256
	maxLineBytes = 1 << 20
)

// Report is what `dumpsys meminfo` printed about one process. Amounts are bytes.
type Report struct {
	PID  int
	Name string
	// Realtime is the device's time since boot, or 0 if the text does not give it.
	Realtime time.Duration

	rows, details []row
	total         *row // nil if the table is cut
	summary       map[string]int64
	objects       []count
}

// row is a line of the table, with its cells by the names of their columns.
type row struct {
	label string
	cells map[string]int64
}

type count struct {
	name  string
	value int64
}

// columnNames maps the two lines of a column's heading to our name for it.
var columnNames = map[string]string{
	"Pss": "pss", "Pss Total": "pss", "Pss Clean": "pss_clean", "Rss Total": "rss",
	"Private Dirty": "private_dirty", "Private Clean": "private_clean",
	"Shared Dirty": "shared_dirty", "Shared Clean": "shared_clean",
	"Swapped Dirty": "swap", "Swap Dirty": "swap", "SwapPss Dirty": "swap_pss",
}

// oldLabels are those of Android 4.3 and before.
var oldLabels = map[string]string{"Native": wellknown.NativeHeap, "Dalvik": wellknown.DalvikHeap}

var (
	heading   = regexp.MustCompile(`\*\* MEMINFO in pid (\d{1,9}) \[(.*)\] \*\*`)
	clock     = regexp.MustCompile(`Realtime: +(\d{1,12})\b`)
	pair      = regexp.MustCompile(`(\S[^:]*): +(-?\d{1,12})\b`)
	dashes    = regexp.MustCompile(`^\s*-+(\s+-+)*$`)
	word      = regexp.MustCompile(`\S+`)
	tableLine = regexp.MustCompile(`^\s*(\S.*?)((?:\s+-?\d{1,12})+)$`)
)

type parser struct {
	reports  []Report
	realtime time.Duration
	section  string
	columns  []string
	above    [2]string // the two lines before this one
}

// Parse returns the reports in the output of one or more calls.
func Parse(text io.Reader) ([]Report, error) {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	var p parser
	for lines.Scan() && len(p.reports) <= MaxReports {
		// Old versions of adb end a line with two carriage returns, and a web page has no-break spaces.
		if line := strings.TrimRight(strings.ReplaceAll(lines.Text(), "\u00a0", " "), " \t\r"); line != "" {
			p.take(line)
			p.above = [2]string{p.above[1], line}
		}
	}
	switch err := lines.Err(); {
	case len(p.reports) > MaxReports:
		return nil, fmt.Errorf("it has over the limit of %d reports; split it", MaxReports)
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("a line is over the limit of %d MiB; save the output of `adb shell dumpsys meminfo PACKAGE` again", maxLineBytes>>20)
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	}
	return p.reports, nil
}

// sections lists the titles after the table. Under the others nothing is read.
var sections = []string{"Dalvik Details", "App Summary", "Objects", "SQL", "DATABASES", "Asset Allocations", "Native Allocations"}

func (p *parser) take(line string) {
	if match := heading.FindStringSubmatch(line); match != nil {
		pid, _ := strconv.Atoi(match[1])
		p.reports = append(p.reports, Report{PID: pid, Name: match[2], Realtime: p.realtime, summary: map[string]int64{}})
		p.section, p.columns = "", nil
		return
	}
	if match := clock.FindStringSubmatch(line); match != nil {
		p.realtime = time.Duration(number(match[1])) * time.Millisecond
		return
	}
	if len(p.reports) == 0 {
		return
	}
	report := &p.reports[len(p.reports)-1]
	switch title := strings.TrimSpace(line); {
	case slices.Contains(sections, title):
		p.section = title
	case p.section == "" && p.columns == nil && dashes.MatchString(line):
		p.nameColumns()
	case p.section == "" && report.total == nil:
		if r, ok := p.row(line); ok && r.label == "TOTAL" {
			report.total = &r
		} else if ok && len(report.rows) < maxRows {
			report.rows = append(report.rows, r)
		}
	case p.section == "Dalvik Details":
		if r, ok := p.row(line); ok && len(report.details) < maxRows {
			report.details = append(report.details, r)
		}
	case p.section == "App Summary":
		// Of two columns the first is PSS. The one line that leaves it blank is not ours.
		if match := pair.FindStringSubmatch(line); match != nil && slices.Contains(summaryLabels, match[1]) {
			report.summary[match[1]] = number(match[2]) << 10
		}
	case p.section == "Objects":
		for _, match := range pair.FindAllStringSubmatch(line, maxRows-len(report.objects)) {
			report.objects = append(report.objects, count{match[1], number(match[2])})
		}
	}
}

func number(digits string) int64 {
	value, _ := strconv.ParseInt(digits, 10, 64)
	return value
}

// nameColumns joins the two lines of headings from the right, where the upper one may be short.
func (p *parser) nameColumns() {
	upper, lower := word.FindAllString(p.above[0], maxRows), word.FindAllString(p.above[1], maxRows)
	for i, name := range lower {
		if at := i + len(upper) - len(lower); at >= 0 {
			name = upper[at] + " " + name
		}
		if known := columnNames[name]; known != "" {
			name = known
		}
		p.columns = append(p.columns, strings.ToLower(strings.ReplaceAll(name, " ", "_")))
	}
}

// row reads a line of the table. Only the last three cells, which are about heaps, may be absent.
func (p *parser) row(line string) (row, bool) {
	match := tableLine.FindStringSubmatch(line)
	if match == nil {
		return row{}, false
	}
	cells := strings.Fields(match[2])
	if len(cells) != len(p.columns) && len(cells) != len(p.columns)-3 {
		return row{}, false
	}
	r := row{label: match[1], cells: map[string]int64{}}
	if label := oldLabels[r.label]; label != "" {
		r.label = label
	}
	for i, cell := range cells {
		// With --local the heaps are not asked, and their cells are 0.
		if value := number(cell); value != 0 || !strings.HasPrefix(p.columns[i], "heap_") {
			r.cells[p.columns[i]] = value << 10
		}
	}
	return r, true
}
