package memcensus

import (
	"context"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
)

const (
	goHeap = "go/heap"

	runtimeClassesName = "go runtime"
	runtimeProfileName = "go heap profile"
)

// The providers that every program has.
var (
	runtimeClasses = newRegistration(runtimeClassesName, reportClasses)
	runtimeProfile = newRegistration(runtimeProfileName, reportHeapProfile)
)

// goRuntime declares the nodes of reportClasses.
var goRuntime = Heap{Name: "go", Collected: true, Usage: UsageNative, Parts: []Part{
	{Path: "heap", Role: RoleObjects},
	{Path: "unused", Role: RoleFree},
	{Path: "free", Role: RoleFree},
	{Path: "metadata", Role: RoleMetadata},
	{Path: "stacks", Usage: UsageStack},
}}

// runtimeMetrics is reused, which is safe since a provider never runs beside itself.
var runtimeMetrics = []metrics.Sample{
	{Name: "/memory/classes/total:bytes"},
	{Name: "/memory/classes/heap/objects:bytes"},
	{Name: "/memory/classes/heap/unused:bytes"},
	{Name: "/memory/classes/heap/free:bytes"},
	{Name: "/memory/classes/heap/released:bytes"},
	{Name: "/memory/classes/heap/stacks:bytes"},
	{Name: "/memory/classes/os-stacks:bytes"},
	{Name: "/memory/classes/profiling/buckets:bytes"},
	{Name: "/gc/heap/objects:objects"},
	{Name: "/gc/heap/live:bytes"},
	{Name: "/gc/heap/goal:bytes"},
	{Name: "/gc/cycles/total:gc-cycles"},
	{Name: "/sched/goroutines:goroutines"},
}

func metric(name string) int64 {
	for _, sample := range runtimeMetrics {
		if sample.Name == name && sample.Value.Kind() == metrics.KindUint64 {
			return int64(min(sample.Value.Uint64(), math.MaxInt64))
		}
	}
	return 0
}

// reportClasses reports the memory of the Go runtime by class. Released memory has gone back
// to the kernel, so it is no part of any size.
func reportClasses(_ context.Context, r *Report) error {
	metrics.Read(runtimeMetrics)
	objects := metric("/memory/classes/heap/objects:bytes")
	unused := metric("/memory/classes/heap/unused:bytes")
	free := metric("/memory/classes/heap/free:bytes")
	released := metric("/memory/classes/heap/released:bytes")
	stacks := metric("/memory/classes/heap/stacks:bytes") + metric("/memory/classes/os-stacks:bytes")
	// The profiler starts with a hash table of which it touches a few pages.
	const profilerTableBytes = 180_000 * strconv.IntSize / 8
	untouched := min(metric("/memory/classes/profiling/buckets:bytes"), profilerTableBytes)
	// Taking the rest covers the classes that later releases of Go may add.
	metadata := metric("/memory/classes/total:bytes") - objects - unused - free - released - stacks - untouched

	r.DeclareHeap(goRuntime)
	r.Node(goHeap, objects).
		Number("object_count", metric("/gc/heap/objects:objects"), "objects").
		Number("live_after_gc", metric("/gc/heap/live:bytes"), "bytes").
		Number("gc_goal", metric("/gc/heap/goal:bytes"), "bytes").
		Number("gc_cycles", metric("/gc/cycles/total:gc-cycles"), "cycles")
	r.Node("go/unused", max(0, unused))
	r.Node("go/free", max(0, free)).Number("released", released, "bytes")
	r.Node("go/stacks", stacks).Number("goroutines", metric("/sched/goroutines:goroutines"), "objects")
	r.Node("go/metadata", max(0, metadata))
	return nil
}

// reportHeapProfile sends the runtime's profile, which stands as of the last
// complete collection.
func reportHeapProfile(ctx context.Context, r *Report) error {
	rate := int64(runtime.MemProfileRate)
	if rate <= 0 {
		return nil
	}
	if rate == 1 {
		rate = 0 // every allocation is recorded
	}
	e := newProfileEncoder(goRuntime.Name, rate)
	var stack []Frame
	records := readMemProfile()
	for i := range records {
		record := &records[i]
		if err := ctx.Err(); err != nil {
			return err
		}
		if record.AllocObjects == 0 {
			continue // first sampled after that collection
		}
		sample := estimate(record, rate)
		stack = appendStack(stack[:0], record.Stack())
		sample.Stack, sample.Cut = stack, len(record.Stack()) == len(record.Stack0)
		e.add(sample)
	}
	e.addTo(r)
	return nil
}

func readMemProfile() []runtime.MemProfileRecord {
	// The profile may grow between two calls.
	const spareFraction, spareRecords = 16, 8
	var records []runtime.MemProfileRecord
	for {
		n, fits := runtime.MemProfile(records, true)
		if fits {
			return records[:n]
		}
		records = make([]runtime.MemProfileRecord, n+n/spareFraction+spareRecords)
	}
}

// estimate scales a record up by the chance that an object of its size is
// sampled. The live and the allocated values both come out as pprof's do.
func estimate(record *runtime.MemProfileRecord, rate int64) Sample {
	scale := 1.0
	if rate > 0 && record.AllocBytes > 0 {
		size := float64(record.AllocBytes) / float64(record.AllocObjects)
		scale = 1 / (1 - math.Exp(-size/float64(rate)))
	}
	scaled := func(n int64) int64 { return int64(float64(max(0, n)) * scale) }
	s := Sample{AllocatedBytes: scaled(record.AllocBytes), AllocatedCount: scaled(record.AllocObjects)}
	s.FreedBytes = s.AllocatedBytes - scaled(record.InUseBytes())
	s.FreedCount = s.AllocatedCount - scaled(record.InUseObjects())
	return s
}

// appendStack ends the stack at the program's own call, not inside the allocator.
func appendStack(stack []Frame, callers []uintptr) []Frame {
	frames := runtime.CallersFrames(callers)
	for more := len(callers) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function != "runtime.goexit" {
			stack = append(stack, Frame{frame.Function, frame.File, frame.Line})
		}
	}
	inside := slices.IndexFunc(stack, func(f Frame) bool {
		return !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "internal/runtime/")
	})
	stack = slices.Delete(stack, 0, max(0, inside))
	slices.Reverse(stack)
	return stack
}
