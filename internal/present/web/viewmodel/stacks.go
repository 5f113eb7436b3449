package viewmodel

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

// stacks holds the call stacks of one heap by one measure, for its flame graphs and its table of functions.
type stacks struct {
	Panel
	calltree.Stacks
	heap              string
	kind              Kind
	sampled, compares bool
	// calls has the function of each site of each stack in one array, which is quick to walk.
	// offsets says where each stack starts in it.
	calls, offsets []int32
	flames         cache[flameKey, *Flame]
	// hasResident is true if the heap that is shown has resident bytes.
	hasResident bool
}

// finish escapes the names, so that they match those in requests, and fills calls.
func (s *stacks) finish() {
	s.Seal()
	for i := range s.Functions {
		s.Functions[i].Name = text.Safe(s.Functions[i].Name)
	}
	count := 0
	for _, stack := range s.List {
		s.offsets = append(s.offsets, int32(count))
		count += len(stack.Sites)
	}
	s.calls = make([]int32, 0, count)
	for _, stack := range s.List {
		for _, site := range stack.Sites {
			s.calls = append(s.calls, s.Sites[site].Function)
		}
	}
}

// packageOf returns the name by which a function is coloured: its library, or else the package
// that its name starts with. A label has none.
func packageOf(function calltree.Function) string {
	name, frame := function.Name, function.Frame
	if frame == nil {
		return ""
	}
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

func (s *stacks) addProfiles(profiles []model.ProcessProfile, measure calltree.Measure, namesReporters bool) {
	ofSeveral := slices.ContainsFunc(profiles, func(p model.ProcessProfile) bool {
		return p.Proc.Role() != profiles[0].Proc.Role()
	})
	var labels []int32
	for _, profile := range profiles {
		s.sampled = s.sampled || profile.Interval > 0
		s.List = slices.Grow(s.List, len(profile.Samples))
		for i := range profile.Samples {
			sample := &profile.Samples[i]
			value := measure.Of(sample)
			if value == 0 {
				continue
			}
			labels = labels[:0]
			if ofSeveral {
				labels = append(labels, s.Label(profile.Proc.Role()+" (process)"))
			}
			if namesReporters && sample.Reporters != "" {
				labels = append(labels, s.Label("by "+sample.Reporters))
			}
			stack := s.Add(sample.Stack, value, labels...)
			if sample.Class != "" {
				stack.Sites = append(stack.Sites, s.Label("new "+sample.Class))
			}
		}
	}
}

// addChanges adds the stacks at and below a node of a comparison, whose leaves are classes.
func (s *stacks) addChanges(node *diff.Node, sites []int32, first int) {
	for _, child := range node.Children {
		own := append(sites, s.Label(child.Name)) //nolint:gocritic // a leaf gets a copy
		if len(child.Children) > 0 {
			s.addChanges(child, own, first)
			continue
		}
		if child.Name == "" {
			own = sites
		}
		s.sampled = s.sampled || child.Value.Variance > 0
		s.List = append(s.List, calltree.Stack{
			Sites: slices.Clone(own), First: first, End: len(sites),
			Before: child.Value.Amounts[diff.Before], Value: child.Value.Amounts[diff.After],
		})
	}
}

var noStacks = &EmptyState{
	Title:   "No allocation was recorded",
	Text:    "Call stacks come from the heap profiler, and from programs that send their own through the SDK.",
	Command: "memcensus run --heap -- COMMAND",
}

// The measures of a heap without resident bytes, and of one with them.
var (
	liveMeasures = []Choice{
		{"", "Live bytes"}, {"live_count", "Live count"}, {"total_bytes", "Total bytes"}, {"total_count", "Total count"},
	}
	residentMeasures = append([]Choice{{"", "Resident bytes"}, {"live_bytes", "Mapped bytes"}}, liveMeasures[1:]...)
)

// stacksAt returns the stacks that the selection and the request's menus pick.
func (r request) stacksAt(sel selection) (*stacks, error) {
	p := r.params
	key := fmt.Sprint(r.revision, sel, []string{p["process"], p["heap"], p["measure"], p["reported"], p["frames"]})
	return r.stacks.get(key, cachedStacks, func() (*stacks, error) {
		s := &stacks{compares: sel.compares}
		if !r.has(hasStacks) && !r.has(hasFinals) {
			s.Empty = noStacks
			return s, nil
		}
		// The empty choice is no measure's name, and so gives calltree.BySize.
		measure, _ := calltree.ParseMeasure(s.addMenu("measure", p["measure"], residentMeasures...))
		s.kind = kindOf(table.KindOf(measure.IsCount))
		fill := r.fillStacks
		if sel.compares {
			fill = r.fillStackChanges
		}
		err := fill(s, sel, measure)
		if !s.hasResident {
			s.addMenu("measure", p["measure"], liveMeasures...)
		}
		if len(s.List) == 0 && s.Empty == nil {
			s.Empty = &EmptyState{Title: "No stack has any of this", Text: "Pick another moment, process or measure."}
		}
		s.finish()
		return s, err
	})
}

func (r request) addHeapMenu(s *stacks, names []string) string {
	var choices []Choice
	wanted := r.params["heap"]
	for _, name := range names {
		choices = append(choices, Choice{text.Safe(name), name + " heap"})
		// A finding links to the heap in which it was made.
		if explain.IsPartOf(wanted, name) && !slices.Contains(names, wanted) {
			wanted = text.Safe(name)
		}
	}
	s.heap = s.addMenu("heap", wanted, choices...)
	return s.heap
}

// addFramesMenu offers a choice of frames if the heap that is shown has both kinds, and returns what is chosen.
func (r request) addFramesMenu(s *stacks, profiles []model.ProcessProfile) calltree.Frames {
	if !slices.ContainsFunc(profiles, func(p model.ProcessProfile) bool {
		return text.Safe(p.Heap) == s.heap && calltree.MixesFrames(p)
	}) {
		return calltree.AllFrames
	}
	managed := "Managed"
	for _, profile := range profiles {
		for _, heap := range profile.Declared {
			if heap.SpillsToMalloc && explain.IsPartOf(heap.Name, s.heap) {
				managed = text.Safe(cmp.Or(heap.Title, managed))
			}
		}
	}
	return calltree.Frames(s.addMenu("frames", r.params["frames"], Choice{"", "All frames"},
		Choice{string(calltree.ManagedFrames), managed}, Choice{string(calltree.NativeFrames), "Native"}))
}

func (r request) fillStacks(s *stacks, sel selection, measure calltree.Measure) error {
	filter, what := hasStacks, "stacks"
	var reported model.Amount
	if r.has(hasChecked) {
		times := s.addMenu("reported", r.params["reported"], Choice{"", "All blocks"},
			Choice{"0", "Dark matter: unreported"}, Choice{"1", "Reported once"}, Choice{"2", "Reported twice"})
		if times != "" {
			reported, _ = explain.ParseReported(times)
			filter, what = hasChecked, "checked blocks"
		}
	}
	query := explain.Query{Recording: r.Recording, At: explain.AtLast, Reported: reported, JoinsHeaps: true}
	// The last dump also has the final stacks of the processes that have ended.
	if isEnd := sel.at == len(r.Dumps)-1 && r.has(hasFinals) || !r.has(hasStacks); isEnd && !reported.IsKnown() {
		s.addNotes(false, "A process that has ended shows what it held at its end.")
	} else {
		sel, _ = r.snapSelection(&s.Panel, sel, filter, what)
		query.At = explain.AtDump(sel.at)
	}
	r.noteHeapPeak(s, sel.at)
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
	profiles = slices.DeleteFunc(profiles, func(p model.ProcessProfile) bool { return !chosen.includes(p.Proc) })
	heaps := calltree.Heaps(profiles, calltree.BySize)
	var names []string
	for _, heap := range heaps {
		names = append(names, heap.Name)
	}
	name := r.addHeapMenu(s, names)
	frames := r.addFramesMenu(s, profiles)
	for _, heap := range heaps {
		if text.Safe(heap.Name) != name {
			continue
		}
		s.hasResident = heap.HasResident()
		for i := range heap.Profiles {
			heap.Profiles[i].Profile = frames.Select(heap.Profiles[i].Profile)
		}
		s.addProfiles(heap.Profiles, measure.For(heap.Profiles...), reported.OrZero() > 0)
		if heap.Lost > 0 {
			s.addNotes(true, "The profiler lost events, so these values may be off; raise --heap-buffer.")
		}
	}
	return nil
}

// noteHeapPeak adds a link to the dump with the largest heap, if that is clearly larger than the one shown.
func (r request) noteHeapPeak(s *stacks, shown int) {
	numbers := r.all(hasStacks)
	if len(numbers) == 0 {
		return
	}
	live := func(n int) int64 { return r.Dumps[n].LiveHeap.OrZero() }
	peak := slices.MaxFunc(numbers, func(a, b int) int { return cmp.Compare(live(a), live(b)) })
	const notableDivisor = 20 // the peak must be larger by 1/20
	if live(peak)-live(shown) > live(shown)/notableDivisor {
		s.addLinkNote("The heap was largest in "+r.describe(peak)+".", peak)
	}
}

func (r request) fillStackChanges(s *stacks, sel selection, measure calltree.Measure) error {
	sel, found := r.snapSelection(&s.Panel, sel, hasStacks, "stacks")
	d := r.diff(sel)
	d.Value, d.BySize = measure.Name, measure.IsBySize()
	d.Before.JoinsHeaps, d.After.JoinsHeaps = true, true
	if !found {
		d.Before.At, d.After.At = explain.AtLast, explain.AtLast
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
	profiles, err := d.After.AllProfiles()
	if frames := r.addFramesMenu(s, profiles); err == nil && !frames.IsAll() {
		d.Before.Frames, d.After.Frames = frames, frames
		_, roles, err = r.changes(&Panel{}, d, "stacks")
	}
	if err != nil {
		return err
	}
	s.hasResident = changes.HasResident[name]
	for _, role := range roles {
		var labels []int32
		if len(roles) > 1 {
			labels = []int32{s.Label(role.Name + " (process)")}
		}
		for _, heap := range role.Children {
			if text.Safe(heap.Name) == name {
				s.addChanges(heap, labels, len(labels))
			}
		}
	}
	if !slices.ContainsFunc(s.List, func(stack calltree.Stack) bool { return stack.Change() != 0 }) {
		s.Empty = &EmptyState{Title: "No stack changed", Text: "Select a longer range, or another measure."}
	}
	s.addNotes(false, "A box is as wide as all the changes beneath it; orange grew, and blue shrank.")
	return nil
}
