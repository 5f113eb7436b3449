package usage

import (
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

// IsCode reports whether a row holds mapped code or resources.
func IsCode(row string) bool { return slices.Contains(codeRows, row) }

// IsDevice reports whether a row is memory of a driver.
func IsDevice(row string) bool { return slices.Contains(graphicsRows, row) || row == "Other mtrack" }

// Private is the memory of a row that no other process maps.
type Private struct{ Dirty, Clean int64 }

// OfRows applies the formulas of Android's App Summary to the rows of one process.
func OfRows(rows map[string]Private, jitCache Private) (usage Usage) {
	var total int64
	for _, row := range rows {
		total += row.Dirty + row.Clean
	}
	private := func(labels ...string) (bytes int64) {
		for _, label := range labels {
			bytes += rows[label].Dirty + rows[label].Clean
		}
		return bytes
	}
	for category, bytes := range [Others]int64{
		Java:     rows[DalvikHeap].Dirty + private(BootImage),
		Native:   rows[NativeHeap].Dirty,
		Stack:    rows[StackRow].Dirty,
		Graphics: private(graphicsRows...),
		Code:     private(codeRows...) + jitCache.Dirty + jitCache.Clean,
	} {
		usage.Parts[category], total = model.Known(bytes), total-bytes
	}
	usage.Parts[Others] = model.Known(total)
	return usage
}

// OfAndroid returns the usage as Android counts it, if the process runs there.
func OfAndroid(process *model.ProcessSample) (usage Usage, ok bool) {
	for i := range process.Nodes {
		node := &process.Nodes[i]
		if name, isUsage := strings.CutPrefix(node.Path, Root+"/"); isUsage && node.View && slices.Contains(Names[:], name) {
			usage.Parts[slices.Index(Names[:], name)], usage.Method = node.Size, FromMeminfo
		}
	}
	if usage.Method == "" && slices.ContainsFunc(process.Maps, isAndroids) {
		usage = OfRows(Rows(process.Maps))
		usage.Method = FromMappings
	}
	usage.TotalPSS = process.PSS.Plus(model.Known(process.SwapPSS.OrZero()))
	return usage, usage.Method != ""
}

func isAndroids(m model.Mapping) bool {
	return hasPrefix(m.Path, "[anon:dalvik-", "/dev/ashmem/dalvik-", "/dev/__properties__", "[anon:libc_malloc]")
}

// Rows sorts mappings into the rows of `dumpsys meminfo`.
func Rows(maps []model.Mapping) (rows map[string]Private, jitCache Private) {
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
	case isDalvik && hasPrefix(space, "alloc space", "main space", "large object space", "free list large object space", "non moving space", "zygote space"):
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
