package viewmodel

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
)

// stacks is the call stacks of one heap by one measure, with names as numbers.
type stacks struct {
	Panel
	heap              string
	kind              Kind
	sampled, compares bool
	list              []stack
	functions         []function
	sites             []site
	// calls has the function of each site of each stack, in one run, which is quick to walk.
	calls  []int32
	flames cache[[3]string, *Flame]

	escape     func(string) string
	functionOf map[string]int32
	siteOf     map[site]int32
}

type function struct{ name, module, place string }

// site is a line of a function. A process, a reporter and a class are functions without lines.
type site struct {
	function int32
	place    string
}

type stack struct {
	sites []int32
	// sites[first:end] are the frames. Before them stand the process and the reporters, after them the class.
	first, end    int
	before, value int64
	offset        int // in calls
}

func (s *stack) change() int64 { return s.value - s.before }

func (s *stacks) site(name, module, place string) int32 {
	id, known := s.functionOf[name]
	if !known {
		id = int32(len(s.functions))
		s.functionOf[name], s.functions = id, append(s.functions, function{s.escape(name), module, place})
	}
	key := site{id, place}
	id, known = s.siteOf[key]
	if !known {
		id = int32(len(s.sites))
		s.siteOf[key], s.sites = id, append(s.sites, key)
	}
	return id
}

// packageOf returns what colours a function: its library, or else the package that its name starts with.
func packageOf(name string, frame *model.Frame) string {
	if frame.Module != nil && frame.Module.Path != "" && !strings.Contains(name, ".") {
		return path.Base(frame.Module.Path)
	}
	if at := strings.LastIndexByte(name, '+'); at > 0 && frame.Module != nil {
		return name[:at]
	}
	folder := strings.LastIndexByte(name, '/') + 1
	if dot := strings.IndexByte(name[folder:], '.'); dot > 0 {
		return name[:folder+dot]
	}
	if len(frame.Lines) > 0 {
		return path.Base(cmp.Or(frame.Lines[0].File, "program"))
	}
	return "program"
}

func (s *stacks) sitesOf(frame *model.Frame) (sites []int32) {
	for i, name := range frame.Names() {
		place := ""
		if i < len(frame.Lines) && frame.Lines[i].File != "" && frame.Lines[i].Number > 0 {
			place = frame.Lines[i].File + ":" + strconv.Itoa(frame.Lines[i].Number)
		}
		sites = append(sites, s.site(name, packageOf(name, frame), place))
	}
	return sites
}

func (s *stacks) addProfiles(profiles []model.ProcessProfile, measure table.Measure, namesReporters bool) {
	ofSeveral := slices.ContainsFunc(profiles, func(p model.ProcessProfile) bool { return p.Proc.Role() != profiles[0].Proc.Role() })
	known := map[*model.Frame][]int32{}
	for _, profile := range profiles {
		s.sampled = s.sampled || profile.Interval > 0
		for i := range profile.Samples {
			sample := &profile.Samples[i]
			own := stack{value: measure.Of(sample)}
			if own.value == 0 {
				continue
			}
			frames := cmp.Or(sample.Stack, &model.Stack{Cut: true})
			own.sites = make([]int32, 0, len(frames.Frames)+2)
			if ofSeveral {
				own.sites = append(own.sites, s.site(profile.Proc.Role()+" (process)", "", ""))
			}
			if namesReporters && sample.Reporters != "" {
				own.sites = append(own.sites, s.site("by "+sample.Reporters, "", ""))
			}
			own.first = len(own.sites)
			if frames.Cut || len(frames.Frames) == 0 {
				own.sites = append(own.sites, s.site(model.CutName, "", ""))
			}
			for _, frame := range frames.Frames {
				sites, isKnown := known[frame]
				if !isKnown {
					sites = s.sitesOf(frame)
					known[frame] = sites
				}
				own.sites = append(own.sites, sites...)
			}
			own.end = len(own.sites)
			if sample.Class != "" {
				own.sites = append(own.sites, s.site("new "+sample.Class, "", ""))
			}
			s.list = append(s.list, own)
		}
	}
}

// addChanges adds the stacks at and below a node of a comparison, whose leaves are classes.
func (s *stacks) addChanges(node *diff.Node, sites []int32, first int) {
	for _, child := range node.Children {
		own := append(sites, s.site(child.Name, "", "")) //nolint:gocritic // a leaf gets a copy
		if len(child.Children) > 0 {
			s.addChanges(child, own, first)
			continue
		}
		if child.Name == "" {
			own = sites
		}
		s.sampled = s.sampled || child.Variance > 0
		s.list = append(s.list, stack{sites: slices.Clone(own), first: first, end: len(sites), before: child.Values[diff.Before], value: child.Values[diff.After]})
	}
}

var noStacks = &EmptyState{
	Title: "No allocation was recorded", Text: "Call stacks come from the heap profiler, and from Go programs that use the SDK.", Command: "memcensus run --heap -- COMMAND",
}

func (r request) stacksAt(m selection) (*stacks, error) {
	p := r.params
	key := fmt.Sprint(r.revision, m, []string{p["process"], p["heap"], p["measure"], p["reported"]})
	return r.stacks.get(key, 3, func() (*stacks, error) {
		s := &stacks{compares: m.compares, escape: r.escape, functionOf: map[string]int32{}, siteOf: map[site]int32{}}
		if !r.has(hasStacks) && !r.has(hasFinals) {
			s.Empty = noStacks
			return s, nil
		}
		measure, _ := table.ParseMeasure(cmp.Or(s.addMenu("measure", p["measure"],
			Choice{"", "Live bytes"}, Choice{"live_count", "Live count"}, Choice{"total_bytes", "Total bytes"}, Choice{"total_count", "Total count"}), "live_bytes"))
		s.kind = kindOf(measure.Kind)
		fill := r.fillStacks
		if m.compares {
			fill = r.fillStackChanges
		}
		err := fill(s, m, measure)
		if len(s.list) == 0 && s.Empty == nil {
			s.Empty = &EmptyState{Title: "No stack has any of this", Text: "Pick another moment, process or measure."}
		}
		s.functionOf, s.siteOf = nil, nil
		for i := range s.list {
			s.list[i].offset = len(s.calls)
			for _, site := range s.list[i].sites {
				s.calls = append(s.calls, s.sites[site].function)
			}
		}
		return s, err
	})
}

func (r request) addHeapMenu(s *stacks, names []string) string {
	var choices []Choice
	for _, name := range names {
		choices = append(choices, Choice{r.escape(name), name + " heap"})
	}
	s.heap = s.addMenu("heap", r.params["heap"], choices...)
	return s.heap
}

func (r request) fillStacks(s *stacks, m selection, measure table.Measure) error {
	filter, what := hasStacks, "stacks"
	var reported model.Amount
	if r.has(hasChecked) {
		if times := s.addMenu("reported", r.params["reported"], Choice{"", "All blocks"},
			Choice{"0", "Dark matter: unreported"}, Choice{"1", "Reported once"}, Choice{"2", "Reported twice"}); times != "" {
			reported, _ = table.ParseReported(times)
			filter, what = hasChecked, "checked blocks"
		}
	}
	query := table.Query{Recording: r.Recording, At: table.AtLast, Reported: reported}
	// The last dump also has the final stacks of the processes that have ended.
	if isEnd := m.at == len(r.Dumps)-1 && r.has(hasFinals) || !r.has(hasStacks); isEnd && !reported.IsKnown() {
		s.addNotes(false, "A process that has ended shows what it held at its end.")
	} else {
		m, _ = r.snapSelection(&s.Panel, m, filter, what)
		query.At = table.AtDump(m.at)
	}
	r.noteHeapPeak(s, m.at)
	profiles, err := query.AllProfiles()
	if err != nil {
		return err
	}
	var procs []*model.ProcessInfo
	listed := map[model.ProcessID]bool{}
	for _, profile := range profiles {
		if !listed[profile.Proc.ID] {
			listed[profile.Proc.ID], procs = true, append(procs, profile.Proc)
		}
	}
	chosen := r.addProcessMenu(&s.Panel, procs)
	heaps := table.Heaps(slices.DeleteFunc(profiles, func(p model.ProcessProfile) bool { return !chosen.includes(p.Proc) }), table.Measures[0])
	var names []string
	for _, heap := range heaps {
		names = append(names, heap.Name)
	}
	name := r.addHeapMenu(s, names)
	for _, heap := range heaps {
		if r.escape(heap.Name) != name {
			continue
		}
		s.addProfiles(heap.Profiles, measure, reported.OrZero() > 0)
		if heap.Lost > 0 {
			s.addNotes(true, "The profiler lost events, so these figures may be off; raise --heap-buffer.")
		}
	}
	return nil
}

func (r request) noteHeapPeak(s *stacks, shown int) {
	numbers := r.all(hasStacks)
	if len(numbers) == 0 {
		return
	}
	live := func(n int) int64 { return r.Dumps[n].LiveHeap.OrZero() }
	if peak := slices.MaxFunc(numbers, func(a, b int) int { return cmp.Compare(live(a), live(b)) }); live(peak) > live(shown)+live(shown)/20 {
		s.Notes = append(s.Notes, Note{Text: "The heap was largest in " + r.describe(peak) + ".", Link: linkTo(peak)})
	}
}

func (r request) fillStackChanges(s *stacks, m selection, measure table.Measure) error {
	m, found := r.snapSelection(&s.Panel, m, hasStacks, "stacks")
	d := r.diff(m)
	d.Value = measure.Name
	if !found {
		d.Before.At, d.After.At = table.AtLast, table.AtLast
	}
	changes, roles, err := r.changes(&s.Panel, d, "stacks")
	if err != nil || !changes.IsComparable() {
		s.Empty = nothingToCompare
		return err
	}
	var names []string
	for _, heap := range merged("", roles).Children {
		names = append(names, heap.Name)
	}
	name := r.addHeapMenu(s, names)
	for _, role := range roles {
		var lead []int32
		if len(roles) > 1 {
			lead = []int32{s.site(role.Name+" (process)", "", "")}
		}
		for _, heap := range role.Children {
			if r.escape(heap.Name) == name {
				s.addChanges(heap, lead, len(lead))
			}
		}
	}
	if !slices.ContainsFunc(s.list, func(own stack) bool { return own.change() != 0 }) {
		s.Empty = &EmptyState{Title: "No stack changed", Text: "Select a longer range, or another measure."}
	}
	s.addNotes(false, "A box is as wide as all the changes beneath it; orange grew, and blue shrank.")
	return nil
}
