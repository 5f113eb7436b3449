package prose

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/distro"
)

// Missing names matter from this fraction of a heap on, and from this many bytes.
const notableUnnamed, leastUnnamedBytes = 0.2, 1 << 20

// NameAdvice says how to get the names that stacks lack.
type NameAdvice struct {
	Text string
	// Variable goes before the command that shows the recording again, and Flag after it. If both are
	// empty, that command would not help.
	Variable, Flag string
}

// AdviseOnNames returns the advice for the code that leaves the most bytes of the heaps that are shown
// without a name. Its text is empty if none matters.
func (n *Narrative) AdviseOnNames(shown []calltree.Heap) NameAdvice {
	bytesOf := map[unnamedCode]int64{}
	for _, heap := range shown {
		weights, total := weighUnnamed(heap)
		for code, bytes := range weights {
			if float64(bytes) >= max(notableUnnamed*float64(total), leastUnnamedBytes) {
				bytesOf[code] = max(bytesOf[code], bytes)
			}
		}
	}
	if len(bytesOf) == 0 {
		return NameAdvice{}
	}
	worst := slices.MaxFunc(slices.Collect(maps.Keys(bytesOf)), func(a, b unnamedCode) int {
		return cmp.Or(cmp.Compare(bytesOf[a], bytesOf[b]), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	if worst.mapSwitch != "" {
		const start = "The runtime names its generated code if the program is started with "
		return NameAdvice{Text: start + worst.mapSwitch + "."}
	}
	return adviseOnModule(&worst.module, n.Symbols)
}

// unnamedCode is a module without symbols, or else generated code that a switch of its runtime would name.
type unnamedCode struct {
	module    model.Module
	mapSwitch string
}

// weighUnnamed returns the bytes that each piece of code leaves without a name, and those of the whole heap.
func weighUnnamed(heap calltree.Heap) (weights map[unnamedCode]int64, total int64) {
	weights = map[unnamedCode]int64{}
	classifier, measure := calltree.Classifier(heap.Profiles), calltree.BySize.For(heap.Profiles...)
	for _, profile := range heap.Profiles {
		mayLackMap := !perfmap.IsWritten(profile.Proc.Args, profile.Samples)
		for i := range profile.Samples {
			bytes, stack := measure.Of(&profile.Samples[i]), profile.Samples[i].Stack
			if bytes <= 0 || stack == nil || len(stack.Frames) == 0 {
				continue
			}
			total += bytes
			calls := classifier.Calls(stack)
			blamed := origin.BlameOf(calls).Calls
			lacksOwnCode := blamed[0].Origin != origin.Own || !blamed[0].IsNamed
			if mayLackMap && lacksOwnCode {
				if mapSwitch := perfmap.SwitchFor(stack); mapSwitch != "" {
					weights[unnamedCode{mapSwitch: mapSwitch}] += bytes
					continue
				}
			}
			for _, module := range unnamedModules(stack, calls, blamed) {
				weights[unnamedCode{module: *module}] += bytes
			}
		}
	}
	return weights, total
}

// unnamedModules returns the modules of the calls without a name that an answer shows, or has passed over
// to blame one with a name.
func unnamedModules(stack *model.Stack, calls, blamed []origin.Call) (modules []*model.Module) {
	passed := calls[:max(slices.Index(calls, blamed[0]), 0)]
	for i, call := range slices.Concat(passed, blamed) {
		if call.IsNamed || i < len(passed) && call.Origin < blamed[0].Origin {
			continue
		}
		at := slices.IndexFunc(stack.Frames, func(f *model.Frame) bool {
			return len(f.Lines) == 0 && f.Module != nil && f.Module.Path != "" && f.Names()[0] == call.Function
		})
		if at >= 0 && !slices.Contains(modules, stack.Frames[at].Module) {
			modules = append(modules, stack.Frames[at].Module)
		}
	}
	return modules
}

func adviseOnModule(module *model.Module, search model.SymbolSearch) NameAdvice {
	text := path.Base(module.Path) + " has no symbols."
	supply := distro.SupplyOf(module)
	isAsked := search.Asks != nil && search.Asks(supply.Server)
	if search.Unfetched != nil && search.Unfetched(module.BuildID) != "" {
		text = fmt.Sprintf("%s has no symbols, and %s.", path.Base(module.Path), search.Unfetched(module.BuildID))
	}
	if supply.Install != "" {
		archive := ""
		if supply.InOwnArchive {
			archive = " (from the archive of debug packages)"
		}
		text += fmt.Sprintf(" Where it runs, `%s`%s adds them for the next recording.", supply.Install, archive)
	}
	switch {
	case module.BuildID == "":
		return NameAdvice{Text: text + " Record a build of it that was made with -g, and not stripped."}
	case supply.Server != "" && !isAsked:
		return NameAdvice{
			Text:     text + " " + supply.Title + "'s server can supply them for this one:",
			Variable: "DEBUGINFOD_URLS=https://" + supply.Server,
		}
	case supply.Title != "":
		return NameAdvice{Text: text}
	case search.InDirs:
		return NameAdvice{Text: fmt.Sprintf("%s No file in --debug-dir has them for its build id, %s. "+
			"Record a build of it that was made with -g, and not stripped.", text, module.BuildID)}
	}
	return NameAdvice{
		Text: text + " Build it with -g and do not strip it, " +
			"or give the folder of its debug file or of an unstripped copy:",
		Flag: "--debug-dir DIR",
	}
}
