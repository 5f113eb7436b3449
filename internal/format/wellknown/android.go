package wellknown

import (
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// The rows of `dumpsys meminfo` that the categories are made of.
const (
	NativeHeap  = "Native Heap"
	DalvikHeap  = "Dalvik Heap"
	DalvikOther = "Dalvik Other"
	StackRow    = "Stack"
	BootImage   = ".art mmap"
	// JITCache is a part of DalvikOther.
	JITCache = ".AppJIT"

	libraries = ".so mmap"
	gpuDevice = "Gfx dev"
	unknown   = "Unknown"
)

var (
	codeRows = []string{libraries, ".jar mmap", ".apk mmap", ".ttf mmap", ".dex mmap", ".oat mmap"}
	// Android 4.4 and 5 have the last two.
	graphicsRows = []string{gpuDevice, "EGL mtrack", "GL mtrack", "Graphics", "GL"}
)

// IsCodeRow reports whether a row holds mapped code or resources.
func IsCodeRow(row string) bool { return slices.Contains(codeRows, row) }

// IsDeviceRow reports whether a row is memory of a driver.
func IsDeviceRow(row string) bool { return slices.Contains(graphicsRows, row) || row == "Other mtrack" }

// Private is the memory of a row that no other process maps.
type Private struct{ Dirty, Clean int64 }

// The trees of views in which `dumpsys meminfo` is stored: its rows, and its App Summary.
const (
	MeminfoRoot = "meminfo"
	SummaryRoot = "usage"
)

// SummaryNames holds the names of the views below SummaryRoot, in the order of model.UsageCategories.
var SummaryNames = [len(model.UsageCategories)]string{"java", "native", "stack", "graphics", "code", "others"}

// AppSummary applies the formulas of Android's App Summary to the rows of one process.
func AppSummary(rows map[string]Private, jitCache Private) map[model.UsageCategory]int64 {
	private := func(labels ...string) (bytes int64) {
		for _, label := range labels {
			bytes += rows[label].Dirty + rows[label].Clean
		}
		return bytes
	}
	summary := map[model.UsageCategory]int64{
		model.UsageManaged:  rows[DalvikHeap].Dirty + private(BootImage),
		model.UsageNative:   rows[NativeHeap].Dirty,
		model.UsageStack:    rows[StackRow].Dirty,
		model.UsageGraphics: private(graphicsRows...),
		model.UsageCode:     private(codeRows...) + jitCache.Dirty + jitCache.Clean,
	}
	others := private(slices.Collect(maps.Keys(rows))...)
	for _, bytes := range summary {
		others -= bytes
	}
	summary[model.UsageOthers] = others
	return summary
}

// AndroidUsage returns the usage of a process as Android counts it, from its App Summary or else
// from its mappings. It is nil for a process that does not run on Android.
func AndroidUsage(process *model.ProcessSample) (parts []model.UsagePart) {
	add := func(category model.UsageCategory, bytes int64, method string) {
		parts = append(parts, model.UsagePart{Category: category, Bytes: bytes, Platform: "Android", Method: method})
	}
	for i := range process.Nodes {
		node := &process.Nodes[i]
		if !node.View || !node.Size.IsKnown() {
			continue
		}
		name, isSummary := strings.CutPrefix(node.Path, SummaryRoot+"/")
		if at := slices.Index(SummaryNames[:], name); isSummary && at >= 0 {
			add(model.UsageCategories[at], node.Size.OrZero(), "dumpsys meminfo")
		}
	}
	if parts != nil || !isAndroid(process.Maps) {
		return parts
	}
	summary := AppSummary(AndroidRows(process.Maps))
	for _, category := range model.UsageCategories {
		add(category, summary[category], "Android's mappings")
	}
	return parts
}

func isAndroid(maps []model.Mapping) bool {
	for i := range maps {
		if hasPrefix(maps[i].Path, "[anon:dalvik-", "/dev/ashmem/dalvik-",
			"/dev/__properties__", "[anon:libc_malloc]") {
			return true
		}
	}
	return false
}

// AndroidRows sorts mappings into the rows of `dumpsys meminfo`.
func AndroidRows(maps []model.Mapping) (rows map[string]Private, jitCache Private) {
	rows = map[string]Private{}
	var label string
	for i := range maps {
		m := &maps[i]
		// A library's zeroed data follows it without a name.
		if isBSS := m.Path == "" && label == libraries && maps[i-1].Path != "" && maps[i-1].End() == m.Start; !isBSS {
			label = rowOf(strings.TrimSuffix(m.Path, " (deleted)"))
		}
		if label == JITCache {
			label, jitCache = DalvikOther, Private{jitCache.Dirty + m.PrivateDirty, jitCache.Clean + m.PrivateClean}
		}
		rows[label] = Private{rows[label].Dirty + m.PrivateDirty, rows[label].Clean + m.PrivateClean}
	}
	return rows, jitCache
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func rowOf(name string) string {
	space, isDalvik := strings.CutPrefix(name, "[anon:dalvik-")
	if !isDalvik {
		space, isDalvik = strings.CutPrefix(name, "/dev/ashmem/dalvik-")
	}
	switch {
	case hasPrefix(name, "[heap]", "[anon:libc_malloc]", "[anon:scudo:", "[anon:GWP-ASan", "/dev/ashmem/libc malloc"):
		return NativeHeap
	case hasPrefix(name, "[stack", "[anon:stack_and_tls:"):
		return StackRow
	case hasSuffix(name, ".so", ".jar", ".apk", ".ttf"):
		return name[strings.LastIndexByte(name, '.'):] + " mmap"
	case strings.Contains(name, ".dex") || hasSuffix(name, ".odex", ".vdex"):
		return ".dex mmap"
	case hasSuffix(name, ".oat"):
		return ".oat mmap"
	case hasSuffix(name, ".art", ".art]"):
		return BootImage
	case isDalvik && hasPrefix(space, "alloc space", "main space", "large object space",
		"free list large object space", "non moving space", "zygote space"):
		return DalvikHeap
	case isDalvik:
		return DalvikOther
	case hasPrefix(name, "/dev/kgsl-3d0"):
		return gpuDevice
	case hasPrefix(name, "/dev/ashmem/CursorWindow"):
		return "Cursor"
	case hasPrefix(name, "/dev/ashmem/jit-zygote-cache", "/memfd:jit-cache", "/memfd:jit-zygote-cache"):
		return JITCache
	case hasPrefix(name, "/dev/ashmem"):
		return "Ashmem"
	case hasPrefix(name, "/dev/"):
		return "Other dev"
	case name == "" || hasPrefix(name, "[anon:"):
		return unknown
	}
	return "Other mmap"
}
