// Package usage sorts a process's memory into the six categories of Android Studio's
// memory profiler, on Android and elsewhere.
package usage

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// Category is one of the six.
type Category int

// The categories, in the order in which they are shown.
const (
	Java Category = iota
	Native
	Stack
	Graphics
	Code
	Others
	count
)

// Names has the name of each Category.
var Names = [count]string{"java", "native", "stack", "graphics", "code", "others"}

// Root is the tree of views in which a source gives the categories themselves, by their Names.
const Root = "usage"

// The ways in which a Usage is found.
const (
	FromMeminfo  = "dumpsys meminfo"
	FromMappings = "Android's mappings"
	FromLedger   = "ledger"
)

// Usage is the memory of one process. Others holds what an unknown category would.
type Usage struct {
	Parts [count]model.Amount
	// TotalPSS is Android's headline. It adds to Total the process's part of what it shares.
	TotalPSS model.Amount
	Method   string
}

// Total returns the sum of the categories.
func (u *Usage) Total() model.Amount {
	total := u.Parts[Others]
	for _, part := range u.Parts[:Others] {
		total = total.Plus(model.Known(part.OrZero()))
	}
	return total
}

// System returns the part of TotalPSS that is not private to the process.
func (u *Usage) System() model.Amount { return u.TotalPSS.Plus(model.Known(-u.Total().OrZero())) }

// Of returns the usage of the i-th process of a dump.
func Of(book *ledger.AnalyzedDump, i int) Usage {
	if usage, ok := OfAndroid(&book.Dump.Processes[i]); ok {
		return usage
	}
	return ofLedger(book, i)
}

// byLedgerPath gives the category of the rows below a path. The first match holds.
var byLedgerPath = []struct {
	path     string
	category Category
}{
	{"java/code", Code}, {"java/class-archive", Code}, {model.CategoryCode, Code},
	{"go/stacks", Stack}, {model.CategoryStacks, Stack},
	{model.CategoryJava, Java},
	{"shared/java_heap", Java}, {"shared/java_heap.hugetlb", Java}, // ZGC's
	{model.CategoryMalloc, Native}, {model.CategoryGo, Native}, {model.CategoryV8, Native},
	{"partition_alloc", Native}, {"blink_gc", Native}, {nodeExternal, Native},
}

const nodeExternal = "node/external"

// takesBackLooseClaims is true of the closing rows that belong to no allocator.
func takesBackLooseClaims(path string) bool {
	name := strings.TrimPrefix(path, model.CategoryAnonymous+"/")
	return name == ledger.NotResident || name == ledger.SharedWithOthers
}

// ofLedger divides the footprint, and adds device memory as graphics.
func ofLedger(book *ledger.AnalyzedDump, i int) Usage {
	usage, share := Usage{Method: FromLedger}, &book.Census.Shares[i]
	if !share.Known {
		return usage
	}
	// Without the mappings, a category that nobody claims may still be there.
	if len(book.Dump.Processes[i].Maps) > 0 && !book.Dump.ModulesOnly {
		for c := range usage.Parts {
			usage.Parts[c] = model.Known(0)
		}
	}
	add := func(c Category, bytes int64) { usage.Parts[c] = model.Known(usage.Parts[c].OrZero() + bytes) }
	add(Others, 0)
	var takenBack int64
	looseAreNative := model.IsChromiums(book.Dump.Processes[i].Nodes)
	for _, row := range book.Rows(i) {
		add(categoryOf(row.Path), row.Bytes)
		looseAreNative = looseAreNative || row.Path == nodeExternal
		if takesBackLooseClaims(row.Path) {
			takenBack -= row.Bytes
		}
	}
	if moved := min(takenBack, usage.Parts[Native].OrZero()); looseAreNative && moved > 0 {
		add(Native, -moved)
		add(Others, moved)
	}
	usage.Parts[Graphics] = share.Device.Or(usage.Parts[Graphics])
	return usage
}

func categoryOf(path string) Category {
	// What observing costs is discounted under no category.
	if strings.HasSuffix(path, ledger.Overhead) {
		return Others
	}
	for _, known := range byLedgerPath {
		if model.Under(path, known.path) {
			return known.category
		}
	}
	return Others
}
