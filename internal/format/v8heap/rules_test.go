package v8heap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

func TestBackingStoresWithOneOwnerCountAsPartOfIt(t *testing.T) {
	d, root, global := newDraft()
	first, second := global.point("property", "a", d.node("object", "Map", 1)), global.point("property", "b", d.node("object", "Set", 2))
	table := first.point("internal", "table", d.node("array", "", 100))
	table.point("hidden", "", d.node("hidden", "", 1000))
	second.point("weak", "peek", table)
	shared := second.point("internal", "map", first.point("internal", "map", d.node("hidden", "system / Map", 40)))
	h := analyze(t, d.file())
	expect(t, "the owner", h.Shallow(first.node()), 1101)
	expect(t, "its table", h.Shallow(table.node()), 0)
	expect(t, "what two own", h.Shallow(shared.node()), 40)
	expect(t, "the total", h.Total().Bytes, 1153)

	root.edges = nil
	root.point("element", "", d.node("synthetic", "(GC roots)", 0)).point("element", "", global)
	expect(t, "the owner, with no user roots", analyze(t, d.file()).Shallow(first.node()), 1)
}

func TestOnlyEssentialEdgesRetain(t *testing.T) {
	d, root, global := newDraft()
	holder := global.point("property", "holder", d.node("object", "Holder", 1))
	held := holder.point("property", "held", d.node("object", "Held", 100))
	global.point("weak", "ref", held)
	global.point("shortcut", "bound_argument", held)
	root.point("element", "", d.node("synthetic", "(Debugger)", 0)).point("element", "", held)
	onlyWeak := global.point("weak", "gone", d.node("object", "Gone", 5))
	h := analyze(t, d.file())
	expect(t, "retained", h.Retained(holder.node()), 101)
	expect(t, "steps from the global object", len(h.PathTo(held.node()).Steps), 3)
	expect(t, "reach", h.Reach(onlyWeak.node()), heapgraph.Weakly)
}

func TestAWeakMapValueIsChargedToItsKeyAndNotQuoted(t *testing.T) {
	d, _, global := newDraft()
	key, table := global.point("property", "key", d.node("object", "Key", 1)), global.point("property", "table", d.node("object", "WeakMap", 2))
	value := d.node("string", "hunter2", 100)
	name := fmt.Sprintf("3 / part of key (Key @%d) -> value (hunter2 @%d) pair in WeakMap (table @%d)", key.id(), value.id(), table.id())
	key.point("internal", name, value)
	table.point("internal", name, value)
	h := analyze(t, d.file())
	expect(t, "the key", h.Retained(key.node()), 101)
	expect(t, "the table", h.Retained(table.node()), 2)
	for ref := range h.Referrers(value.node()) {
		expect(t, "a label quotes the value", strings.Contains(h.LabelText(ref.Label), "hunter2"), false)
	}
}

func TestClassesTitlesAndTexts(t *testing.T) {
	d, _, _ := newDraft()
	joined := d.node("concatenated string", "(concatenated string)", 32)
	joined.point("internal", "second", d.node("string", "\"wörld\"\n", 16))
	joined.point("internal", "first", d.node("string", "hello ", 16))
	wants := map[*draftNode][3]string{
		joined:                                            {"(concatenated string)", "", "hello \"wörld\"\n"},
		d.node("string", "secret", 16):                    {"(string)", "", "secret"},
		d.node("closure", "onClick", 16):                  {"Function", "Function onClick", ""},
		d.node("hidden", "system / Map", 16):              {"(system)", "system / Map", ""},
		d.node("native", `<input value="hunter2">`, 16):   {"<input>", "", `<input value="hunter2">`},
		d.node("object", "Customer", 16):                  {"Customer", "", ""},
		d.node("future", "something that V8 may add", 16): {"(future)", "", "something that V8 may add"},
	}
	h := analyze(t, d.file())
	for n, want := range wants {
		text, _ := h.Details.Text(n.node(), 100)
		expect(t, n.kind, [3]string{h.Class(n.node()).Name, h.Details.Title(n.node()), text}, want)
	}
}

func TestEqualStringsAreDuplicates(t *testing.T) {
	d, _, _ := newDraft()
	first := d.node("string", "same", 24)
	for _, size := range []int{24, 24, 2000, 0, 0} { // a longer string that starts alike; the values of numbers
		d.node("string", "same", size)
	}
	want := heapgraph.Duplicate{Example: first.node(), Total: heapgraph.Total{Count: 3, Bytes: 72}, Wasted: 48}
	expect(t, "duplicates", fmt.Sprint(analyze(t, d.file()).Duplicates), fmt.Sprint([]heapgraph.Duplicate{want}))
}

// pageDraft has two contexts, and DOM nodes both attached and detached.
func pageDraft() (d *draft, dialog *draftNode) {
	d, _, global := newDraft()
	shared := d.node("string", "shared", 7)
	for i, origin := range []string{"https://a.test", "https://b.test"} {
		context := global.point("internal", "context", d.node("object", "system / NativeContext / "+origin, 1))
		object := global.point("property", "made", d.node("object", "Thing", 1000*(i+1)))
		object.point("internal", "map", d.node("future", "", 0)).point("internal", "map", d.node("future", "", 0)).point("internal", "native_context", context)
		object.point("property", "own", d.node("string", origin, 20))
		object.point("property", "shared", shared)
	}
	body, dialog := global.point("property", "body", d.node("native", "<body>", 100)), global.point("property", "old", d.node("native", `<div id="x">`, 100))
	body.state, dialog.state = 1, 2
	dialog.point("element", "", body.point("element", "", d.node("native", "Text", 100)))
	dialog.point("element", "", d.node("native", "<span>", 100))
	global.point("property", "handle", d.node("native", "Node / TCPWrap", 100)).state = 2
	global.point("property", "legacy", d.node("native", "Detached HTMLDivElement", 50))
	return d, dialog
}

func TestDetachedDOMNodesLeak(t *testing.T) {
	d, dialog := pageDraft()
	h := analyze(t, d.file())
	expect(t, "class", h.Class(dialog.node()).Name, "Detached <div>")
	want := heapgraph.Leak{Kind: detachedDOM, Count: 3, Retained: 250, Example: dialog.node()}
	expect(t, "leaks", fmt.Sprint(h.Leaks()), fmt.Sprint([]heapgraph.Leak{want}))
}

func TestBytesGoToTheContextThatMadeOrReachesThem(t *testing.T) {
	d, _ := pageDraft()
	a, _ := ByNativeContext(analyze(t, d.file()).Graph)
	got := fmt.Sprint(a.Contexts[0].Name, a.Contexts[0].Bytes, a.Contexts[1].Name, a.Contexts[1].Bytes, a.Shared.Bytes, a.Unattributed.Bytes)
	expect(t, "attribution", got, "https://b.test2021https://a.test1021 7 560")
}

func TestNewObjectsAreChargedToTheirNearestOldHolder(t *testing.T) {
	d, _, global := newDraft()
	cache := global.point("property", "cache", d.node("object", "Cache", 10))
	before := analyze(t, d.file()).Baseline()
	cache.point("property", "entry", d.node("object", "Entry", 100)).point("property", "next", d.node("object", "Entry", 200))
	arrivals := analyze(t, d.file()).Since(before)
	want := heapgraph.Holding{Node: cache.node(), Total: heapgraph.Total{Count: 2, Bytes: 300}}
	expect(t, "holders", fmt.Sprint(arrivals.Holders), fmt.Sprint([]heapgraph.Holding{want}))

	cache.name = "FromAnotherProcess"
	expect(t, "arrivals in another process", analyze(t, d.file()).Since(before), nil)
}
