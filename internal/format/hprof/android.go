package hprof

import (
	"iter"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

const (
	android = "Android"
	// defaultSpace holds the objects for which an Android dump names no heap.
	defaultSpace = "default"
)

var (
	destroyedActivity = &heapgraph.SuspectKind{Name: "leaked-activity", State: "destroyed or finished"}
	detachedFragment  = &heapgraph.SuspectKind{Name: "leaked-fragment", State: "without a fragment manager"}
)

func (d *dump) isAndroid() bool { return d.graph.Runtime == android }

// instancesOf yields the instances of the named classes and of their subclasses.
func (d *dump) instancesOf(names ...string) iter.Seq[heapgraph.NodeID] {
	g, isNamed := d.graph, func(name string) bool { return slices.Contains(names, name) }
	return g.OfClasses(g.Nodes(), func(class heapgraph.ClassID) bool { return g.Extends(class, isNamed) })
}

// addNativeSizes finds the native memory that the framework has tied to an
// object, such as a bitmap's pixels. A Cleaner refers to the object, and its
// thunk to a registry that knows the size.
func (d *dump) addNativeSizes() {
	const (
		thunkClass   = "libcore.util.NativeAllocationRegistry$CleanerThunk"
		mallocedFlag = 1
		implausible  = 1 << 40
	)
	in := d.newCursor()
	for cleaner := range d.instancesOf("sun.misc.Cleaner") {
		owner, thunk := d.follow(cleaner, "referent"), d.follow(cleaner, "thunk")
		registry := d.follow(thunk, "this$0")
		if owner == heapgraph.None || registry == heapgraph.None || d.classOf(thunk).name != thunkClass {
			continue
		}
		if size, ok := d.fieldValue(in, registry, "size"); ok && size < implausible {
			if d.graph.Native == nil {
				d.graph.Native = map[heapgraph.NodeID]int64{}
			}
			d.graph.Native[owner] += int64(size &^ mallocedFlag)
		}
	}
}

// addSuspects finds the activities and fragments that the framework is done with.
func (d *dump) addSuspects() {
	g, in := d.graph, d.newCursor()
	for n := range d.instancesOf("android.app.Activity") {
		destroyed, _ := d.fieldValue(in, n, "mDestroyed")
		finished, _ := d.fieldValue(in, n, "mFinished")
		if destroyed != 0 || finished != 0 {
			g.Suspects = append(g.Suspects, heapgraph.Suspect{Node: n, Kind: destroyedActivity})
		}
	}
	for n := range d.instancesOf("android.app.Fragment", "android.support.v4.app.Fragment", "androidx.fragment.app.Fragment") {
		if manager, ok := d.fieldValue(in, n, "mFragmentManager"); ok && manager == 0 {
			g.Suspects = append(g.Suspects, heapgraph.Suspect{Node: n, Kind: detachedFragment})
		}
	}
}
