package hprof

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// The expected values are those that the samples' own projects assert, or that a separate parser counted.

func TestSamplesHaveTheirKnownCounts(t *testing.T) {
	for name, want := range map[string]struct {
		records [4]int // classes, instances, object arrays, primitive arrays
		heaps   string
		roots   int
	}{
		"dialer.hprof":                      {[4]int{3571, 24612, 1919, 13585}, "zygote 42243 app 1444 ", 10923},
		"leak_service_binder.hprof":         {[4]int{3645, 25183, 1980, 13610}, "zygote 40983 app 3435 ", 11129},
		"leak_service_binder_ignored.hprof": {[4]int{3630, 24782, 1931, 13509}, "zygote 40995 app 2857 ", 11094},
		"sun_jdk6_32bit.hprof":              {records: [4]int{1281, 8664, 2431, 3822}},
		"sun_jdk5_64bit.hprof":              {records: [4]int{411, 1036, 454, 1963}},
	} {
		t.Run(name, func(t *testing.T) {
			h := readHeap(t, sample(t, name))
			var records [4]int
			in := h.dump().newCursor()
			for n := range h.Nodes() {
				records[h.dump().seekObject(in, n)-tagClass]++
			}
			var heaps string
			for _, space := range h.BySpace(h.Nodes()) {
				heaps += fmt.Sprint(space.Name, " ", space.Count, " ")
			}
			expect(t, "records", records, want.records)
			expect(t, "heaps", heaps, want.heaps)
			expect(t, "warnings", strings.Join(h.Warnings, "; "), "")
			if want.roots > 0 {
				expect(t, "roots", len(h.Roots), want.roots)
			}
		})
	}
}

// studioSize converts to Android Studio's convention: an array has no header, and
// nothing is rounded.
func (h heap) studioSize(n heapgraph.NodeID) (size int64) {
	d := h.dump()
	in := d.newCursor()
	switch tag := d.seekObject(in, n); tag {
	case tagClass:
		for _, static := range d.mirrored(n).statics {
			size += int64(static.kind.size(d.idSize))
		}
		return size + d.classOf(n).recordedSize
	case tagInstance:
		return d.classOf(n).recordedSize
	default:
		return in.object(tag).bodySize
	}
}

func TestDialerAgreesWithAndroidStudio(t *testing.T) {
	h := readHeap(t, sample(t, "dialer.hprof"))
	var bytes int64
	for _, array := range h.instances("byte[]") {
		size := h.studioSize(array)
		expect(t, "a byte array's size", h.Shallow(array), roundUp(16+size, 8))
		bytes += size
	}
	expect(t, "bytes in byte[]", bytes, 681_489)
	for class, want := range map[string]int{"byte[]": 1406, "int[][]": 37, "java.lang.String[]": 1396} {
		expect(t, class, len(h.instances(class)), want)
	}
	// Studio says 42,839, for a reason that nobody has found. A plain walk by a separate parser gave this.
	expect(t, "reachable objects", h.TotalWithReach(heapgraph.Strongly).Count, 42_868)
	expect(t, "the large array", h.Shallow(h.object(0xB0D60401)), 16+43_224)
	expect(t, "the int[][]", h.Shallow(h.object(0xB0F69F58)), 16+40)
	expect(t, "the dominator of a shared object", h.Dominator(h.object(0xB0EDFFA0)), h.Top())

	for class, want := range map[string][2]int64{"android.text.Html$HtmlParser": {116_492, 0}, "android.app.ActivityThread": {853, 576}} {
		retained := map[string]int64{}
		for n := range h.Subtree(h.class(class).Object) {
			retained[h.SpaceOf(n)] += h.studioSize(n)
		}
		expect(t, class+" in zygote and app", [2]int64{retained["zygote"], retained["app"]}, want)
	}

	application := h.class("android.app.Application")
	var ancestors []string
	for c := application.Super; c != heapgraph.NoClass; c = h.Classes[c].Super {
		ancestors = append(ancestors, h.Classes[c].Name)
	}
	expect(t, "ancestors", strings.Join(ancestors, " "), "android.content.ContextWrapper android.content.Context java.lang.Object")
	expect(t, "a boot class's loader", application.Loader, "")
	expect(t, "an app class's loader", strings.Fields(h.class("com.android.dialer.DialerApplication").Loader)[0], "dalvik.system.PathClassLoader")

	states := h.via(h.class("java.lang.Thread$State").Object, "static $VALUES")
	expect(t, "thread states", h.value(states, ".length"), "6")
	expect(t, "the first state", h.text(h.via(h.via(states, "[0]"), ".name")), "NEW")
	expect(t, "its ordinal", h.value(h.via(states, "[0]"), ".ordinal"), "0")
}

func TestWatchedServicesLeakAsLeakCanarySays(t *testing.T) {
	const byBinder = "JNI global: com.example.leakcanary.LeakyService$MyBinder, .service"
	for name, want := range map[string]struct {
		id            uint64
		key           string
		withoutBinder string
	}{
		"leak_service_binder.hprof": {
			0xb0fa7cb0, "b3abfae6-2c53-42e1-b8c1-96b0558dbeae",
			"system class: class com.example.leakcanary.LeakyService, static leakAllTheBinders, .array, [1], .service",
		},
		"leak_service_binder_ignored.hprof": {0xb0f84720, "6e524414-9581-4ce7-8690-e8ddf8b82454", ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := readHeap(t, sample(t, name))
			watcher := h.only("com.squareup.leakcanary.KeyedWeakReference")
			service := h.via(watcher, ".referent")
			expect(t, "key", h.text(h.via(watcher, ".key")), want.key)
			expect(t, "id", h.ID(service), want.id)
			expect(t, "path", h.path(service), byBinder)

			h.DropRoots(func(class string) bool { return class == "android.os.Binder" })
			h = analyze(t, h.Graph)
			expect(t, "leaks without Binder roots", h.Reach(service) == heapgraph.Strongly, want.withoutBinder != "")
			if want.withoutBinder != "" {
				expect(t, "path without Binder roots", h.path(service), want.withoutBinder)
			}
		})
	}
}

func TestOldHotSpotDumpsAgreeWithMAT(t *testing.T) {
	const prefix = "org.eclipse.mat.tests.CreateSampleDump$DominatorTestData$"
	for name, want := range map[string]struct {
		retained int64
		layout   string
	}{
		"sun_jdk6_32bit.hprof": {224, "8-byte headers (arrays 12), 4-byte references; inferred"},
		"sun_jdk5_64bit.hprof": {376, "16-byte headers (arrays 24), 8-byte references; inferred"},
	} {
		t.Run(name, func(t *testing.T) {
			h := readHeap(t, sample(t, name))
			r := h.only(prefix + "R")
			expect(t, "layout", h.Layout, want.layout)
			expect(t, "bytes that R retains", h.Retained(r), want.retained)
			expect(t, "objects that R retains", len(slices.Collect(h.Subtree(r))), 13)
			for dominator, dominated := range map[string]string{"R": "ABCDEHIK", "C": "FG", "D": "L", "G": "J"} {
				for _, letter := range dominated {
					expect(t, "dominator of "+string(letter), h.Class(h.Dominator(h.only(prefix+string(letter)))).Name, prefix+dominator)
				}
			}
		})
	}
}
