package client

import (
	"reflect"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

func TestADeclarationBecomesAHeap(t *testing.T) {
	const declaration = "heap lua collected=1 usage=managed shade=blue;part objects objects;part objects/new young;" +
		"part */spare free;part jit metadata usage=code;part later unheard usage=unheard"
	o := decode(answerOf(declaration, declaration))
	want := model.Heaps{{
		Name: "lua", Title: "lua", Collected: true, Usage: model.UsageManaged, Objects: []string{"objects"},
		Parts: []model.Part{
			{Path: "objects/new", Role: model.RoleYoung}, {Path: "*/spare", Role: model.RoleFree},
			{Path: "jit", Role: model.RoleMetadata, Usage: model.UsageCode}, {Path: "later"},
		},
	}}
	if !reflect.DeepEqual(o.Heaps, want) || len(o.Problems) > 0 {
		t.Errorf("got %+v and %v", o.Heaps, o.Problems)
	}
}

func TestABadDeclarationCostsOnlyItsProvider(t *testing.T) {
	for want, records := range map[string]string{
		`"a/b" is no name`:         "heap a/b",
		`"" is no name`:            "heap ",
		`"(private)" is no name`:   "heap a parent=!secret",
		"up to 63 more":            "heap " + strings.Repeat("a", 65),
		`"malloc" has a meaning`:   "heap malloc",
		`"tracing" has a meaning`:  "heap tracing",
		"before any heap":          "part free free",
		"lacks a field":            "heap a;part free",
		"empty element":            "heap a;part b/ free",
		"a private element":        "heap a;part !secret free",
		"longer than 256 bytes":    "heap a;part " + strings.Repeat("b", 257) + " free",
		`the element "**"`:         "heap a;part **/b free",
		`cannot have "*"`:          "heap a;part */b objects",
		"more than 32 parts":       "heap a" + strings.Repeat(";part b free", 33),
		"declares more than 16 he": "heap a" + strings.Repeat(";heap a", 15),
	} {
		o := decode(answerOf("heap good;node good size=1", "node bad size=1;"+records))
		if o.err != nil || len(o.Heaps) != 1 || len(o.Nodes) != 1 || !o.mentions(`"p1" was refused`) || !o.mentions(want) {
			t.Errorf("%s: got %d heaps, %d nodes, %v and the error %v", want, len(o.Heaps), len(o.Nodes), o.Problems, o.err)
		}
	}
}

func TestAHeapLiesInItsParentUnlessItsNodesSayWhere(t *testing.T) {
	for _, c := range []struct {
		records, edges string
		heaps          int
		problem        string
	}{
		{"heap a parent=malloc;node a/b size=1", "a>malloc/live/__:0", 1, ""},
		{"heap a parent=go;node a/b;node a/c;owns a/b", "a/c>a/b:0 a>go/heap/__:0", 1, ""},
		{"heap a parent=b;heap b;part used objects;node a/c", "a>b/used/__:0", 2, ""},
		{"heap a parent=malloc;node a/b;from malloc", "a/b>malloc/live/__:0", 1, ""},
		{"heap a parent=malloc;node a/b;range 4096 8", "", 1, ""},
		{"heap a parent=malloc;node ab", "", 1, ""},
		{"heap a parent=b;node a", "", 0, `no heap is named "b"`},
		{"heap a parent=b;heap b parent=a;heap c parent=c;node a", "", 0, "form a cycle"},
		{"heap a;heap a collected=1", "", 1, "a second, different declaration"},
	} {
		o := decode(answerOf(c.records))
		hasRightProblem := len(o.Problems) == 0 && c.problem == "" || c.problem != "" && o.mentions(c.problem)
		if describeEdges(o) != c.edges || len(o.Heaps) != c.heaps || !hasRightProblem {
			t.Errorf("%s: got the edges %q, %d heaps and %v", c.records, describeEdges(o), len(o.Heaps), o.Problems)
		}
	}
}

func TestABuiltInHeapKeepsWhatTheClientDoesNotSay(t *testing.T) {
	heaps := decode(answerOf("heap go collected=1 usage=managed;part stacks metadata;part arenas free")).Heaps
	heap, builtIn := heaps.Of("go"), &wellknown.GoHeap
	stacks := heap.PartAt("go/stacks")
	if heap.Usage != model.UsageManaged || stacks.Role != model.RoleMetadata || heaps.RoleOf("go/arenas") != model.RoleFree {
		t.Errorf("the client's words are lost: %+v", heap)
	}
	if heap.ObjectsPath() != "go/heap" || heap.Colour != builtIn.Colour || stacks.Advice == "" || heaps.RoleOf("go/free") != model.RoleFree {
		t.Errorf("the built-in declaration is lost: %+v", heap)
	}
	if builtIn.PartAt("go/stacks").Role != model.RoleLive {
		t.Error("the built-in declaration was changed")
	}
}

func TestACollectionSaysWhetherItWasFull(t *testing.T) {
	for record, want := range map[string]model.Meaning{
		"young full=1": model.FullCollection, "sweep full=0": "", "young": "", "sweep": model.FullCollection,
	} {
		if events := decode(greeting + "gc 5 0 " + record + "\n").events; len(events) != 1 || events[0].Meaning != want {
			t.Errorf("%s: got %+v", record, events)
		}
	}
}
