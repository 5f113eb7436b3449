package viewmodel

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/units"
)

// What an exported page holds at most, however much room is left.
const (
	maxExportedDumps   = 33 // the ends, and five halvings
	fewProcesses       = 40 // with more, single processes are exported for the default dump only
	maxExportedEnds    = 6
	maxExportedCallees = 30
	maxExportedObjects = 400
	maxObjectsPerList  = maxExportedObjects / 4
	maxObjectsPerClass = 3
	maxExportedClasses = 40
)

// The fractions of an archive that may be full after the default dump, and after the findings and ranges.
const roomForPeak, roomForRanges = 0.4, 0.7

// Exported says which selections a page without a server can show.
type Exported struct {
	Dumps []int `json:"dumps"`
	// Ends are the dumps between which a range can lie.
	Ends    []int    `json:"ends"`
	LeftOut []string `json:"leftOut"`
}

// Archive stores responses for a page without a server.
type Archive interface {
	Add(view string, params Params, response any) error
	// Used returns the fraction of its capacity that is taken.
	Used() float64
}

// exporter makes the requests that a user is most likely to make, and stores the responses until the archive is full.
type exporter struct {
	*Viewer
	Archive
	Exported
	stored map[string]any
	// room is the fraction of the archive that may be full after the current step.
	room         float64
	ranOutOfRoom bool
	err          error
}

// Export fills an archive, and returns what had to be left out.
func (v *Viewer) Export(archive Archive) (leftOut []string, err error) {
	r, err := v.newRequest(nil)
	if err != nil {
		return nil, err
	}
	e := &exporter{Viewer: v, Archive: archive, stored: map[string]any{}, room: 1}
	overview := r.overview()
	found, _ := e.store("findings", nil).(*Findings)
	switch {
	case e.err != nil:
	case r.Heap != nil:
		e.exportHeap(found)
	case len(overview.Tabs) > 0:
		e.exportRecording(r, found)
	}
	if e.err != nil {
		return nil, e.err
	}
	overview.Exported = &e.Exported
	return e.LeftOut, archive.Add("overview", nil, overview)
}

// with returns params overridden by more, without the empty values.
func with(params Params, more Params) Params {
	sum := Params{}
	maps.Copy(sum, params)
	maps.Copy(sum, more)
	maps.DeleteFunc(sum, func(_, value string) bool { return value == "" })
	return sum
}

// store adds the response to a request to the archive, and returns it. Of one that was stored
// before it returns only the menus.
func (e *exporter) store(view string, params Params) any {
	params = with(params, nil)
	key := fmt.Sprint(view, params)
	if response, known := e.stored[key]; known || e.err != nil {
		return response
	}
	response, err := e.Respond(view, params)
	e.err = err
	if err == nil {
		e.stored[key], e.err = &Panel{Menus: panelOf(response).Menus}, e.Add(view, params, response)
	}
	return response
}

func panelOf(response any) *Panel {
	if withPanel, ok := response.(interface{ panel() *Panel }); ok {
		return withPanel.panel()
	}
	return &Panel{}
}

func (e *exporter) hasRoom() bool {
	fits := e.Used() < e.room && e.err == nil
	e.ranOutOfRoom = e.ranOutOfRoom || !fits
	return fits
}

// explore stores a view with every combination of the choices of some menus.
func (e *exporter) explore(view string, params Params, menus ...string) {
	response := e.store(view, params)
	switch view {
	case "functions":
		e.store("flame", params)
		e.store("flame", with(params, Params{"shape": "inverted"}))
		e.store("flame", with(params, Params{"shape": "callers"}))
	case "breakdown":
		if chosen := panelOf(response).Menus; params["since"] == "" {
			e.store("history", Params{"process": chosen["process"].Chosen, "tree": chosen["tree"].Chosen})
		}
	}
	for i, menu := range menus {
		for _, choice := range panelOf(response).Menus[menu].Choices {
			if choice.Value != "" && e.hasRoom() {
				e.explore(view, with(params, Params{menu: choice.Value}), menus[i+1:]...)
			}
		}
	}
}

func (e *exporter) exportSelection(selection Params, isDefault bool) {
	processes, _ := e.store("processes", selection).(*TreeTable)
	for _, view := range []string{"breakdown", "functions", "mappings", "frames"} {
		e.explore(view, selection)
	}
	e.explore("breakdown", selection, "tree")
	e.explore("functions", selection, "reported", "heap", "measure")
	e.explore("functions", selection, "heap", "frames")
	// With many processes, more moments say more than every process at each.
	if !isDefault && len(e.after.Procs) > fewProcesses {
		e.ranOutOfRoom = true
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
	e.explore("functions", selection, "process", "heap", "frames")
	for _, choice := range panelOf(e.store("table", nil)).Menus["table"].Choices {
		if choice.Value != "" && !slices.Contains(wholeFileTables, choice.Value) && e.hasRoom() {
			e.store("table", Params{"at": selection["at"], "table": choice.Value})
		}
	}
	if !isDefault {
		return
	}
	e.explore("mappings", selection, "process")
	e.explore("functions", selection, "process", "heap", "measure", "frames")
	e.exportCallers(selection)
	for _, choice := range panelOf(e.store("functions", selection)).Menus["frames"].Choices {
		if choice.Value != "" && e.hasRoom() {
			e.exportCallers(with(selection, Params{"frames": choice.Value}))
		}
	}
}

// exportCallers stores the callers of the first functions.
func (e *exporter) exportCallers(selection Params) {
	functions, _ := e.Respond("functions", selection)
	if treeTable, ok := functions.(*TreeTable); ok {
		for _, row := range treeTable.Rows[:min(len(treeTable.Rows), maxExportedCallees)] {
			e.store("flame", with(selection, Params{"shape": "callers", "callee": row.Name}))
		}
		if len(treeTable.Rows) > 0 && selection["frames"] == "" {
			e.leaveOut("Callers are there for the first %d functions at the peak. Boxes under 1/%d of a flame graph are not.",
				maxExportedCallees, finestBox)
		}
	}
}

// walk visits rows and their descendants, breadth first.
func walk(rows []*Row, visit func(*Row)) {
	for rows = slices.Clone(rows); len(rows) > 0; rows = rows[1:] {
		visit(rows[0])
		rows = append(rows, rows[0].Children...)
	}
}

func (e *exporter) leaveOut(format string, args ...any) {
	e.LeftOut = append(e.LeftOut, fmt.Sprintf(format, args...))
}

func (e *exporter) exportRecording(r request, found *Findings) {
	sides, since := []string{""}, ""
	if e.Before != nil {
		sides, since = append(sides, "before"), strconv.Itoa(r.earlier.defaultDump())
	}
	for _, side := range sides {
		for _, by := range []string{"total", "", "category"} {
			e.store("timeline", Params{"side": side, "by": by})
		}
	}
	e.store("heap", nil)
	e.store("table", nil)
	for _, name := range wholeFileTables[1:] {
		e.store("table", Params{"table": name})
	}
	selection := func(n int) Params { return Params{"at": strconv.Itoa(n), "since": since} }
	keep := func(n int) {
		if !slices.Contains(e.Dumps, n) {
			e.exportSelection(selection(n), len(e.Dumps) == 0)
			e.Dumps = append(e.Dumps, n)
		}
	}
	e.room = roomForPeak
	keep(r.defaultDump())

	e.room = roomForRanges
	all := r.all(hasProcesses)
	e.Ends = []int{r.defaultDump()}
	for _, finding := range found.Findings {
		if at, err := strconv.Atoi(finding.Link["at"]); err == nil && e.hasRoom() {
			keep(at)
			for _, view := range []string{"processes", "breakdown", "functions", "mappings"} {
				e.explore(view, evidence(view, with(selection(at), finding.Link)))
			}
		}
	}
	for _, n := range spread(all) {
		if e.Before != nil || len(e.Ends) == maxExportedEnds || len(e.Ends) > 2 && !e.hasRoom() {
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
	for _, n := range append(spread(all), len(r.Dumps)-1) {
		if e.hasRoom() {
			keep(n)
		}
	}
	slices.Sort(e.Dumps)
	slices.Sort(e.Ends)
	e.describeThinning(r, len(all))
}

// evidence keeps the parameters that the page sends for a view.
func evidence(view string, state Params) Params {
	keys := map[string]string{"breakdown": "process tree", "functions": "process heap", "mappings": "process"}
	params := Params{}
	for key := range strings.FieldsSeq(keys[view] + " at since") {
		params[key] = state[key]
	}
	return params
}

func (e *exporter) describeThinning(r request, comparable int) {
	if len(e.Dumps) < len(r.Dumps) {
		e.leaveOut("It holds %d of the %s; a click selects the nearest of them.", len(e.Dumps),
			units.Plural(len(r.Dumps), "dump"))
	}
	if e.Before != nil && len(r.earlier.Dumps) > 1 {
		e.leaveOut("Of %s it holds only the peak.", r.earlier.name)
	} else if e.Before == nil && len(e.Ends) < comparable {
		e.leaveOut("A range can lie between %d dumps; a drag selects the nearest two.", len(e.Ends))
	}
	if len(r.line()) > 2*lineBuckets || comparable > maxSamples {
		e.leaveOut("The timeline keeps its peaks, but gains no detail by zooming.")
	}
	if len(r.Dumps) > 1 && len(r.Procs) > 1 && r.has(hasMaps) {
		e.leaveOut("Away from the peak, single processes have neither mappings nor all measures of their stacks.")
	}
	if e.ranOutOfRoom {
		e.leaveOut("There was no room for every view of every process.")
	}
	if len(r.captures()) > 0 {
		e.leaveOut("The heap dumps that the recording links to are not included.")
	}
}

// spread orders a list so that every prefix of the result covers it evenly: the ends, the middle, the quarters.
func spread(list []int) (order []int) {
	taken := map[int]bool{}
	for parts := 1; len(order) < min(len(list), maxExportedDumps); parts *= 2 {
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
	collect := func(response any, limit int) (rows []*Row) {
		if treeTable, ok := response.(*TreeTable); ok {
			rows = treeTable.Rows
		}
		walk(rows, func(row *Row) {
			parts := strings.Split(row.Key, keySeparator)
			if id := parts[len(parts)-1]; id != "" && limit > 0 {
				objects, limit = append(objects, id), limit-1
			}
		})
		return rows
	}
	first := e.store("heap", nil)
	lists := map[string][]*Row{"": collect(first, maxExportedObjects)}
	for _, choice := range panelOf(first).Menus["list"].Choices[1:] {
		lists[choice.Value] = collect(e.store("heap", Params{"list": choice.Value}), maxObjectsPerList)
	}
	for _, list := range []string{"", "classes"} {
		for _, row := range lists[list][:min(len(lists[list]), maxExportedClasses)] {
			if row.Link["class"] != "" && e.hasRoom() {
				collect(e.store("heap", Params{"list": list, "class": text.Safe(row.Name)}), maxObjectsPerClass)
			}
		}
	}
	for _, id := range objects[:min(len(objects), maxExportedObjects)] {
		if e.hasRoom() {
			e.store("object", Params{"object": id})
		}
	}
	e.leaveOut("It holds the instances of the first %d classes, and the paths of up to %d of the largest objects.",
		maxExportedClasses, maxExportedObjects)
}
