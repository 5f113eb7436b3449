package viewmodel

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/units"
)

// What an exported page holds at most, however much room is left.
const (
	mostExportedDumps   = 33 // the ends, and five halvings
	fewProcesses        = 40
	mostExportedEnds    = 6
	mostExportedCallees = 30
	mostExportedObjects = 400
	mostExportedClasses = 40
)

// Exported says which selections a page without a server can show.
type Exported struct {
	Dumps []int `json:"dumps"`
	// Ends are the dumps between which a range can lie.
	Ends    []int    `json:"ends"`
	LeftOut []string `json:"leftOut"`
}

// Archive stores answers for a page without a server.
type Archive interface {
	Keep(view string, params Params, answer any) error
	// Used returns the part of its room that is taken.
	Used() float64
}

// exporter asks the questions that a reader is most likely to, until the archive is full.
type exporter struct {
	*Viewer
	Archive
	Exported
	asked map[string]any
	// room is the part of the archive that the current step may fill, and cramped is set if that stopped it.
	room    float64
	cramped bool
	err     error
}

// Export fills an archive, and returns what had to be left out.
func (v *Viewer) Export(archive Archive) (leftOut []string, err error) {
	q, err := v.question(nil)
	if err != nil {
		return nil, err
	}
	e := &exporter{Viewer: v, Archive: archive, asked: map[string]any{}, room: 1}
	overview := q.overview()
	found, _ := e.ask("findings", nil).(*Findings)
	switch {
	case e.err != nil:
	case q.Heap != nil:
		e.exportHeap(found)
	case len(overview.Tabs) > 0:
		e.exportRecording(q, found)
	}
	if e.err != nil {
		return nil, e.err
	}
	overview.Exported = &e.Exported
	return e.LeftOut, archive.Keep("overview", nil, overview)
}

func with(params Params, more Params) Params {
	sum := Params{}
	maps.Copy(sum, params)
	maps.Copy(sum, more)
	maps.DeleteFunc(sum, func(_, value string) bool { return value == "" })
	return sum
}

// ask returns only the menus of an answer that it has kept before.
func (e *exporter) ask(view string, params Params) any {
	params = with(params, nil)
	key := fmt.Sprint(view, params)
	if answer, known := e.asked[key]; known || e.err != nil {
		return answer
	}
	answer, err := e.Answer(view, params)
	e.err = err
	if err == nil {
		e.asked[key], e.err = &Frame{Menus: frameOf(answer).Menus}, e.Keep(view, params, answer)
	}
	return answer
}

func frameOf(answer any) *Frame {
	if framed, ok := answer.(interface{ frame() *Frame }); ok {
		return framed.frame()
	}
	return &Frame{}
}

func (e *exporter) hasRoom() bool {
	fits := e.Used() < e.room && e.err == nil
	e.cramped = e.cramped || !fits
	return fits
}

// explore asks a question with every combination of the choices of some menus.
func (e *exporter) explore(view string, params Params, menus ...string) {
	answer := e.ask(view, params)
	switch view {
	case "functions":
		e.ask("flame", params)
		e.ask("flame", with(params, Params{"shape": "inverted"}))
		e.ask("flame", with(params, Params{"shape": "callers"}))
	case "breakdown":
		if chosen := frameOf(answer).Menus; params["since"] == "" {
			e.ask("history", Params{"process": chosen["process"].Chosen, "tree": chosen["tree"].Chosen})
		}
	}
	for i, menu := range menus {
		for _, choice := range frameOf(answer).Menus[menu].Choices {
			if choice.Value != "" && e.hasRoom() {
				e.explore(view, with(params, Params{menu: choice.Value}), menus[i+1:]...)
			}
		}
	}
}

func (e *exporter) exportSelection(selection Params, isOpening bool) {
	processes, _ := e.ask("processes", selection).(*Sheet)
	for _, view := range []string{"breakdown", "functions", "mappings", "frames"} {
		e.explore(view, selection)
	}
	e.explore("breakdown", selection, "tree")
	e.explore("functions", selection, "reported", "heap", "measure")
	// With many processes, more moments say more than every process at each.
	if !isOpening && len(e.after.Procs) > fewProcesses {
		e.cramped = true
		return
	}
	e.explore("breakdown", selection, "tree", "process")
	if processes != nil {
		walk(processes.Rows, func(row *Row) {
			if e.hasRoom() {
				e.explore("breakdown", with(selection, Params{"process": row.Link["process"]}), "tree")
			}
		})
	}
	e.explore("functions", selection, "process", "heap")
	for _, choice := range frameOf(e.ask("table", nil)).Menus["table"].Choices {
		if choice.Value != "" && !slices.Contains(wholeFileTables, choice.Value) && e.hasRoom() {
			e.ask("table", Params{"at": selection["at"], "table": choice.Value})
		}
	}
	if !isOpening {
		return
	}
	e.explore("mappings", selection, "process")
	e.explore("functions", selection, "process", "heap", "measure")
	functions, _ := e.Answer("functions", selection)
	if sheet, ok := functions.(*Sheet); ok {
		for _, row := range sheet.Rows[:min(len(sheet.Rows), mostExportedCallees)] {
			e.ask("flame", with(selection, Params{"shape": "callers", "callee": row.Name}))
		}
		if len(sheet.Rows) > 0 {
			e.leaveOut("Callers are there for the first %d functions at the peak. Boxes under 1/%d of a flame graph are not.", mostExportedCallees, finestBox)
		}
	}
}

func walk(rows []*Row, visit func(*Row)) {
	for ; len(rows) > 0; rows = rows[1:] {
		visit(rows[0])
		rows = append(rows[:len(rows):len(rows)], rows[0].Children...)
	}
}

func (e *exporter) leaveOut(format string, args ...any) {
	e.LeftOut = append(e.LeftOut, fmt.Sprintf(format, args...))
}

func (e *exporter) exportRecording(q question, found *Findings) {
	since := ""
	for _, side := range []string{"", "before"} {
		if side == "" || e.Before != nil {
			for _, by := range []string{"total", "", "category"} {
				e.ask("timeline", Params{"side": side, "by": by})
			}
		}
	}
	if e.Before != nil {
		since = strconv.Itoa(q.earlier.opening())
	}
	e.ask("heap", nil)
	e.ask("table", nil)
	for _, name := range wholeFileTables[1:] {
		e.ask("table", Params{"table": name})
	}
	selection := func(n int) Params { return Params{"at": strconv.Itoa(n), "since": since} }
	keep := func(n int) {
		if !slices.Contains(e.Dumps, n) {
			e.exportSelection(selection(n), len(e.Dumps) == 0)
			e.Dumps = append(e.Dumps, n)
		}
	}
	e.room = 0.4
	keep(q.opening())

	e.room = 0.7
	all := q.all(hasProcesses)
	e.Ends = []int{q.opening()}
	for _, finding := range found.Findings {
		if at, err := strconv.Atoi(finding.Link["at"]); err == nil && e.hasRoom() {
			keep(at)
			for _, view := range []string{"processes", "breakdown", "functions", "mappings"} {
				e.explore(view, evidence(view, with(selection(at), finding.Link)))
			}
		}
	}
	for _, n := range spread(all) {
		if e.Before != nil || len(e.Ends) == mostExportedEnds || len(e.Ends) > 2 && !e.hasRoom() {
			break
		}
		if slices.Contains(e.Ends, n) {
			continue
		}
		keep(n)
		for _, other := range e.Ends {
			e.exportSelection(Params{"since": strconv.Itoa(min(n, other)), "at": strconv.Itoa(max(n, other))}, false)
		}
		e.Ends = append(e.Ends, n)
	}

	e.room = 1
	for _, n := range append(spread(all), len(q.Dumps)-1) {
		if e.hasRoom() {
			keep(n)
		}
	}
	slices.Sort(e.Dumps)
	slices.Sort(e.Ends)
	e.describeThinning(q, len(all))
}

// evidence keeps the parameters that the page sends for a view.
func evidence(view string, state Params) Params {
	keys := map[string]string{"breakdown": "process tree", "functions": "process heap", "mappings": "process"}[view] + " at since"
	params := Params{}
	for key := range strings.FieldsSeq(keys) {
		params[key] = state[key]
	}
	return params
}

func (e *exporter) describeThinning(q question, comparable int) {
	if len(e.Dumps) < len(q.Dumps) {
		e.leaveOut("It holds %d of the %s; a click selects the nearest of them.", len(e.Dumps), units.Plural(len(q.Dumps), "dump"))
	}
	if e.Before != nil && len(q.earlier.Dumps) > 1 {
		e.leaveOut("Of %s it holds only the peak.", q.earlier.name)
	} else if e.Before == nil && len(e.Ends) < comparable {
		e.leaveOut("A range can lie between %d dumps; a drag selects the nearest two.", len(e.Ends))
	}
	if len(q.line()) > 2*lineBuckets || comparable > mostSamples {
		e.leaveOut("The timeline keeps its peaks, but gains no detail by zooming.")
	}
	if len(q.Dumps) > 1 && len(q.Procs) > 1 && q.has(hasMaps) {
		e.leaveOut("Away from the peak, single processes have neither mappings nor all measures of their stacks.")
	}
	if e.cramped {
		e.leaveOut("There was no room for every view of every process.")
	}
	if len(q.captures()) > 0 {
		e.leaveOut("The heap dumps that the recording links to are not included.")
	}
}

// spread orders a list so that every start of it is spread evenly: the ends, the middle, the quarters.
func spread(list []int) (order []int) {
	taken := map[int]bool{}
	for parts := 1; len(order) < min(len(list), mostExportedDumps); parts *= 2 {
		for part := range parts + 1 {
			if i := part * (len(list) - 1) / parts; !taken[i] {
				taken[i], order = true, append(order, list[i])
			}
		}
	}
	return order
}

func (e *exporter) exportHeap(found *Findings) {
	var objects []string
	for _, finding := range found.Findings {
		objects = append(objects, finding.Link["object"])
	}
	note := func(answer any, most int) (rows []*Row) {
		if sheet, ok := answer.(*Sheet); ok {
			rows = sheet.Rows
		}
		walk(rows, func(row *Row) {
			parts := strings.Split(row.Key, keySeparator)
			if id := parts[len(parts)-1]; id != "" && most > 0 {
				objects, most = append(objects, id), most-1
			}
		})
		return rows
	}
	first := e.ask("heap", nil)
	lists := map[string][]*Row{"": note(first, mostExportedObjects)}
	for _, choice := range frameOf(first).Menus["list"].Choices[1:] {
		lists[choice.Value] = note(e.ask("heap", Params{"list": choice.Value}), mostExportedObjects/4)
	}
	for _, list := range []string{"", "classes"} {
		for _, row := range lists[list][:min(len(lists[list]), mostExportedClasses)] {
			if row.Link["class"] != "" && e.hasRoom() {
				note(e.ask("heap", Params{"list": list, "class": e.spell(row.Name)}), 3)
			}
		}
	}
	for _, id := range objects[:min(len(objects), mostExportedObjects)] {
		if e.hasRoom() {
			e.ask("object", Params{"object": id})
		}
	}
	e.leaveOut("It holds the instances of the first %d classes, and the paths of up to %d of the largest objects.", mostExportedClasses, mostExportedObjects)
}
