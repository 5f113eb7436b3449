// Package aboutmemory reads and writes Firefox's memory reports, the files that
// its page about:memory saves and loads.
package aboutmemory

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/onedump"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// Paths with a meaning of their own.
const (
	// Explicit is the one tree that counts each byte once.
	Explicit = "explicit"
	// Unclassified is the part of HeapAllocated that no reporter accounts for.
	Unclassified  = Explicit + "/heap-unclassified"
	HeapAllocated = "heap-allocated"

	resident       = "resident"
	residentUnique = "resident-unique"
	residentPeak   = "resident-peak"
	// exportedFootprint is written by Convert, and never by Firefox.
	exportedFootprint = "footprint"
)

// Source is the word for Firefox in a model.Problem.
const Source = "firefox"

// ErrNoReport says that a JSON object is something else.
var ErrNoReport = errors.New("it holds no memory report")

// Sniff accepts any JSON object, because a crash report can have its memory report
// anywhere. Read gives ErrNoReport for the others.
func Sniff(head []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) }

// Report is the content of one file.
type Report struct {
	// Processes has the main process first.
	Processes []Process
	// Cut is true if the file ends early. Its whole records are kept.
	Cut bool
}

// Process is one process's part of a Report.
type Process struct {
	Name string // "webIsolated=https://example.org (pid 12)"
	Type string // "webIsolated"
	Site string // "https://example.org"
	PID  int    // 0 if the name has none
	model.Report
}

// amount returns the bytes of a single value, or of the explicit tree.
func (p *Process) amount(path string) (sum model.Amount) {
	for i := range p.Nodes {
		if node := &p.Nodes[i]; node.Unit == "" && node.Size.IsKnown() && (node.Path == path || path == Explicit && !node.View) {
			sum = model.Known(model.SaturatingSum(sum.OrZero(), node.Size.OrZero()))
		}
	}
	return sum
}

// Parse reads a memory report, or a crash report that holds one.
func Parse(r io.Reader) (*Report, error) {
	f, err := parse(r)
	if err != nil {
		return nil, err
	}
	report := &Report{Cut: f.IsCut()}
	for _, records := range f.processes {
		report.Processes = append(report.Processes, records.finish(f.lacksUsableSize))
	}
	slices.SortStableFunc(report.Processes, func(a, b Process) int { return cmp.Compare(rank(a), rank(b)) })
	return report, nil
}

func rank(p Process) int {
	if p.Type == mainType {
		return 0
	}
	return 1
}

// standIns are the metrics that take the place of the footprint, the nearest first.
var standIns = []struct{ path, name string }{
	{exportedFootprint, "the one that memcensus wrote when it exported this report"},
	{residentUnique, "Firefox's resident-unique, the resident memory that a process shares with no other"},
	{resident, "Firefox's resident, which repeats shared memory in each process"},
	{Explicit, "Firefox's explicit, the memory that it has allocated"},
}

// standIn returns the nearest of standIns that the process has, with its path.
func (p *Process) standIn() (bytes model.Amount, path string) {
	for _, metric := range standIns {
		bytes = possible(p.amount(metric.path))
		if bytes.IsKnown() {
			return bytes, metric.path
		}
	}
	return model.Amount{}, ""
}

// plainTypes undoes the renaming of processes in an anonymized report.
var plainTypes = map[string]string{
	"Isolated Web Content": "webIsolated", "WebExtensions": "extension", "Privileged Content": "privilegedabout",
}

// Read returns a report as a recording of one dump.
func Read(r io.Reader) (*model.Recording, error) {
	report, err := Parse(r)
	if err != nil {
		return nil, err
	}
	dump := model.Dump{Heaps: wellknown.Heaps}
	var procs []*model.ProcessInfo
	isAnonymized := false
	used := map[string]bool{}
	for i, p := range report.Processes {
		proc := &model.ProcessInfo{
			ID: model.ProcessID(i + 1), Image: model.Image{PID: p.PID}, Name: p.Name,
			Type: cmp.Or(plainTypes[p.Type], p.Type), Root: p.Type == mainType,
		}
		isAnonymized = isAnonymized ||
			slices.ContainsFunc(p.Nodes, func(n model.Node) bool { return strings.Contains(n.Path, "<anonymized-") })
		procs = append(procs, proc)
		process := model.ProcessSample{Proc: proc.ID, Report: p.Report}
		process.Dialect, process.Heaps = model.DialectKinds, wellknown.FirefoxHeaps
		process.Usage = wellknown.AndroidUsage(&process) // our own export keeps the App Summary
		process.RSS, process.PeakRSS = possible(p.amount(resident)), possible(p.amount(residentPeak))
		standIn, path := p.standIn()
		process.StandIn, used[path] = standIn, true
		dump.Processes = append(dump.Processes, process)
	}
	var names []string
	for _, metric := range standIns {
		if used[metric.path] {
			names = append(names, metric.name)
		}
	}
	recording := onedump.Recording(dump, procs...)
	recording.Info = model.Info{Anonymized: isAnonymized, StandIn: strings.Join(names, "; failing that, ")}
	if report.Cut {
		recording.Warnings = []string{"the memory report is unfinished or cut; its whole records are shown, and heap-unclassified includes the lost ones"}
	}
	return recording, nil
}

// largestProcess is beyond any machine, and leaves room to add all processes up.
const largestProcess = 1 << 48

// possible makes a faulty size unknown, to keep it out of the totals. It stays among the nodes.
func possible(bytes model.Amount) model.Amount {
	if value := bytes.OrZero(); value < 0 || value > largestProcess {
		return model.Amount{}
	}
	return bytes
}
