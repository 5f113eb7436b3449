package prose

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/distro"
)

const (
	// Missing names matter if they are missing for this fraction of a heap.
	notableUnnamed = 0.2
	// An answer shows nearFrames of a stack. A whole stack begins with startFrames that say nothing of its memory.
	nearFrames, startFrames = 4, 3
)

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
			if float64(bytes) >= notableUnnamed*float64(total) {
				bytesOf[code] = max(bytesOf[code], bytes)
			}
		}
	}
	if len(bytesOf) == 0 {
		return NameAdvice{}
	}
	worst := slices.MaxFunc(slices.Collect(maps.Keys(bytesOf)), func(a, b unnamedCode) int {
		return cmp.Or(cmp.Compare(bytesOf[a], bytesOf[b]),
			cmp.Compare(a.module.Path, b.module.Path), cmp.Compare(a.module.BuildID, b.module.BuildID), cmp.Compare(a.mapSwitch, b.mapSwitch))
	})
	if worst.mapSwitch != "" {
		return NameAdvice{Text: "The runtime names its generated code if the program is started with " + worst.mapSwitch + "."}
	}
	return adviseOnModule(&worst.module, n.Symbols)
}

// unnamedCode is a module without symbols, or else generated code that a switch of its runtime would name.
type unnamedCode struct {
	module    model.Module
	mapSwitch string
}

// weighUnnamed returns the bytes of a heap, and those that each piece of code leaves without a name.
func weighUnnamed(heap calltree.Heap) (weights map[unnamedCode]int64, total int64) {
	weights = map[unnamedCode]int64{}
	measure := calltree.BySize.For(heap.Profiles...)
	for _, profile := range heap.Profiles {
		mayLackMap := !perfmap.IsWritten(profile.Proc.Args, profile.Samples)
		for i := range profile.Samples {
			bytes, stack := measure.Of(&profile.Samples[i]), profile.Samples[i].Stack
			if bytes <= 0 || stack == nil {
				continue
			}
			total += bytes
			if slices.ContainsFunc(stack.Frames, func(f *model.Frame) bool { return f.Kind == model.FrameManaged }) {
				continue // it names the program's own code already
			}
			if mapSwitch := perfmap.SwitchFor(stack); mapSwitch != "" && mayLackMap {
				weights[unnamedCode{mapSwitch: mapSwitch}] += bytes
				continue
			}
			for _, module := range unnamedModules(stack) {
				weights[unnamedCode{module: *module}] += bytes
			}
		}
	}
	return weights, total
}

// unnamedModules returns those that have a frame without a name near the allocation.
func unnamedModules(stack *model.Stack) (modules []*model.Module) {
	first := len(stack.Frames) - nearFrames
	if !stack.Cut {
		first = max(first, min(startFrames, len(stack.Frames)-1))
	}
	for _, frame := range stack.Frames[max(first, 0):] {
		if len(frame.Lines) == 0 && frame.Module != nil && frame.Module.Path != "" && !slices.Contains(modules, frame.Module) {
			modules = append(modules, frame.Module)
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
		Text: text + " Build it with -g and do not strip it, or give the folder of its debug file or of an unstripped copy:",
		Flag: "--debug-dir DIR",
	}
}
