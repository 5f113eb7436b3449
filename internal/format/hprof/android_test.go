package hprof

import (
	"fmt"
	"testing"

	ht "github.com/memcensus/memcensus/internal/format/hprof/hproftest"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// artDump has what the real samples, which are all Dalvik's, lack.
func artDump() []byte {
	const (
		activity = moreClasses + 8*iota
		screen
		fragment
		bitmap
		cleaner
		thunk
		registry
	)
	w := newDump("1.0.3", 4)
	object, flag := ht.Object, func(bit uint64) ht.Value { return ht.Value{Type: ht.Bool, Bits: bit} }
	w.Space("image")
	for _, class := range []ht.Class{
		{ID: appClass, Name: "Shadowed", Fields: []ht.Field{ht.Of("shadow$_klass_", object)}},
		{ID: activity, Name: "android.app.Activity", Size: 10, Fields: []ht.Field{ht.Of("mDestroyed", ht.Bool), ht.Of("mFinished", ht.Bool)}},
		{ID: screen, Super: activity, Name: "app.Screen", Size: 20, Fields: []ht.Field{ht.Of("picture", object), ht.Of("mFinished", ht.Bool)}},
		{ID: fragment, Name: "androidx.fragment.app.Fragment", Size: 12, Fields: []ht.Field{ht.Of("mFragmentManager", object)}},
		{ID: bitmap, Name: "android.graphics.Bitmap", Size: 40},
		{ID: cleaner, Super: referenceClass, Name: "sun.misc.Cleaner", Size: 16, Fields: []ht.Field{ht.Of("thunk", object)}},
		{ID: thunk, Name: "libcore.util.NativeAllocationRegistry$CleanerThunk", Size: 12, Fields: []ht.Field{ht.Of("this$0", object)}},
		{ID: registry, Name: "libcore.util.NativeAllocationRegistry", Size: 16, Fields: []ht.Field{ht.Of("size", ht.Long)}},
	} {
		w.Class(class)
	}
	w.Space("app")
	w.Instance(0x1000, screen, ht.Ref(0x3000), flag(0), flag(1), flag(0)) // destroyed
	w.Instance(0x1100, screen, ht.Ref(0), flag(0), flag(0), flag(1))      // finished
	w.Instance(0x1200, screen, ht.Ref(0), flag(1), flag(0), flag(0))      // only its own field is set
	w.Instance(0x1300, screen, ht.Ref(0), flag(0), flag(1), flag(0))      // destroyed, and held weakly
	w.Instance(0x1400, screen, ht.Ref(0), flag(0), flag(1), flag(0))      // destroyed, and a root
	w.Instance(0x2000, fragment, ht.Ref(0))
	w.Instance(0x2100, fragment, ht.Ref(0x1200))
	w.Instance(0x3000, bitmap)
	w.Instance(0x3100, cleaner, ht.Ref(0x3200), ht.Ref(0x3000))
	w.Instance(0x3200, thunk, ht.Ref(0x3300))
	w.Instance(0x3300, registry, ht.Value{Type: ht.Long, Bits: 4096 | 1})
	w.Instance(0x4000, weakClass, ht.Ref(0x1300))
	w.ObjectArray(0x5000, arrayClass, 7, 0x1000, 0x1100, 0x1200, 0x2000, 0x2100, 0x3100, 0x4000)
	w.Root(ht.VMInternal, 0x5000)
	w.Root(ht.VMInternal, 0x1400)
	w.EndSegment(0)
	w.EmptiedArray(0x6000, ht.Int, 1001)
	return w.Finish()
}

func TestARTSizesHeapsAndNativeMemory(t *testing.T) {
	h := readHeap(t, artDump())
	expect(t, "runtime", h.Runtime, "Android")
	expect(t, "layout", h.Layout, "8-byte headers (arrays 12), 4-byte references; ART")
	expect(t, "an instance", h.Shallow(h.object(0x1000)), 24)
	expect(t, "an array without data", h.Shallow(h.object(0x6000)), 4016)
	expect(t, "before any heap is named", h.SpaceOf(h.object(objectClass)), "default")
	expect(t, "a class's heap", h.SpaceOf(h.object(appClass)), "image")
	expect(t, "an instance's heap", h.SpaceOf(h.object(0x1000)), "app")
	expect(t, "after the segment's end", h.SpaceOf(h.object(0x6000)), "default")
	expect(t, "native bytes", fmt.Sprint(h.Native), fmt.Sprint(map[heapgraph.NodeID]int64{h.object(0x3000): 4096}))
	expect(t, "retained native bytes", h.RetainedNative(h.object(0x1000)), 4096)
	expect(t, "retained heap bytes", h.Retained(h.object(0x1000)), 24+40)
}

func TestOnlyStronglyHeldDeadActivitiesAndFragmentsLeak(t *testing.T) {
	h := readHeap(t, artDump())
	expect(t, "leaks", fmt.Sprint(h.Leaks()), fmt.Sprint([]heapgraph.Leak{
		{Kind: destroyedActivity, Count: 2, Retained: 24 + 40 + 24, Example: h.object(0x1000)},
		{Kind: detachedFragment, Count: 1, Retained: 16, Example: h.object(0x2000)},
	}))
}
