// Package usage sorts a process's memory into the six categories of model.UsageCategories, which
// are those of Android Studio's memory profiler.
package usage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// FromLedger is the Method of a Usage that divides the ledger's rows by their heaps' declarations.
const FromLedger = "ledger"

// Usage is the memory of one process by category.
type Usage struct {
	// Parts has the order of model.UsageCategories. The last holds what an unknown one would.
	Parts [len(model.UsageCategories)]model.Amount
	// TotalPSS adds to Total the process's part of what it shares. Only a declared usage has it.
	TotalPSS model.Amount
	// Method names what the sizes were taken from, and Platform whose rules a declared usage follows.
	Method, Platform string
}

// part returns the size of a category. One that is not known counts among the others.
func (u *Usage) part(category model.UsageCategory) *model.Amount {
	if at := slices.Index(model.UsageCategories[:], category); at >= 0 {
		return &u.Parts[at]
	}
	return u.part(model.UsageOthers)
}

// Total returns the sum of the categories.
func (u *Usage) Total() model.Amount {
	if !u.part(model.UsageOthers).IsKnown() {
		return model.Amount{}
	}
	var total int64
	for _, part := range u.Parts {
		total += part.OrZero()
	}
	return model.Known(total)
}

// System returns the part of TotalPSS that is not private to the process.
func (u *Usage) System() model.Amount { return u.TotalPSS.Plus(model.Known(-u.Total().OrZero())) }

// Of returns the usage of the i-th process of a dump.
func Of(dump *ledger.AnalyzedDump, i int) Usage {
	if usage, ok := Declared(&dump.Dump.Processes[i]); ok {
		return usage
	}
	return ofLedger(dump, i)
}

// Declared returns the usage as the process's platform counts it, if that has a way of its own.
func Declared(process *model.ProcessSample) (usage Usage, ok bool) {
	for _, part := range process.Usage {
		usage.part(part.Category).Add(part.Bytes)
		usage.Method, usage.Platform = part.Method, part.Platform
	}
	usage.TotalPSS = process.PSS.Plus(model.Known(process.SwapPSS.OrZero()))
	return usage, len(process.Usage) > 0
}

// ofLedger divides the footprint, and adds device memory as graphics.
func ofLedger(dump *ledger.AnalyzedDump, i int) Usage {
	usage, process, share := Usage{Method: FromLedger}, &dump.Dump.Processes[i], &dump.Footprint.Shares[i]
	if !share.Known {
		return usage
	}
	// Without the mappings, a category that nobody claims may still be there.
	if len(process.Maps) > 0 && !dump.Dump.ModulesOnly {
		for _, category := range model.UsageCategories {
			usage.part(category).Add(0)
		}
	}
	usage.part(model.UsageOthers).Add(0)
	heaps := dump.Dump.HeapsOf(process)
	// Native claims whose place is not known may exceed what is there. The excess is taken off them.
	hasUnplacedNative, excess := process.Dialect == model.DialectTotals, int64(0)
	for _, row := range dump.Rows(i) {
		usage.part(categoryOf(heaps, row.Path)).Add(row.Bytes)
		hasUnplacedNative = hasUnplacedNative || heaps.RoleOf(row.Path) == model.RoleExternal
		if isUnplacedExcess(row.Path) {
			excess -= row.Bytes
		}
	}
	if moved := min(excess, usage.part(model.UsageNative).OrZero()); hasUnplacedNative && moved > 0 {
		usage.part(model.UsageNative).Add(-moved)
		usage.part(model.UsageOthers).Add(moved)
	}
	graphics := usage.part(model.UsageGraphics)
	*graphics = share.Device.Or(*graphics)
	return usage
}

// isUnplacedExcess reports whether a row is a negative closing row that belongs to no allocator.
// Such a row corrects for claims that named no category, and asked for more than the process has.
func isUnplacedExcess(path string) bool {
	name := strings.TrimPrefix(path, model.CategoryAnonymous+"/")
	return name == ledger.NotResident || name == ledger.SharedWithOthers
}

// categoryOf returns the category of a ledger row.
func categoryOf(heaps model.Heaps, path string) model.UsageCategory {
	heap := heaps.Of(path)
	switch root, rest, _ := strings.Cut(path, "/"); {
	case strings.HasSuffix(path, ledger.Overhead): // what observing costs is discounted under no category
		return model.UsageOthers
	case root == model.CategoryCode:
		return model.UsageCode
	case root == model.CategoryStacks:
		return model.UsageStack
	case root == model.CategoryShared:
		heap = heaps.OfSegment(model.RootOf(rest))
	}
	return cmp.Or(heap.PartAt(path).Usage, heap.Usage, model.UsageOthers)
}
