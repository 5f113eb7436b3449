package client

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

var hashes = regexp.MustCompile(`__[0-9a-f]+`)

// describeEdges returns "source>target:importance" for each edge, with a "?"
// after an overridable one.
func describeEdges(o outcome) string {
	paths := map[uint64]string{}
	for _, node := range o.Nodes {
		paths[node.ID] = hashes.ReplaceAllString(node.Path, "__")
	}
	var edges []string
	for _, e := range o.Edges {
		edge := fmt.Sprintf("%s>%s:%d", paths[e.Source], paths[e.Target], e.Importance)
		if e.Overridable {
			edge += "?"
		}
		edges = append(edges, edge)
	}
	return strings.Join(edges, " ")
}

func TestEachNodeEndsUpWithOneEdgeToANodeOfItsProcess(t *testing.T) {
	const targets = "node x;node y;node db/pages"
	for _, c := range []struct{ records, edges, problem string }{
		{"node a;from go/heap", "a>go/heap/__:0", ""},
		{"node a;from malloc;from malloc", "a>malloc/live/__:0", ""},
		{"node a;owns db", "a>db:0", ""},
		{"node a;owns x importance=3;owns x importance=1", "a>x:3", ""},
		{"node a;owns x overridable=1;owns y importance=1", "a>y:1", ""},
		{"node a;owns x;owns y overridable=1", "a>x:0", ""},
		{"node a;owns x;owns y", "a>x:0", "second edge from a, to y,"},
		{"node a;owns x;from malloc", "a>x:0", "second edge from a, to malloc,"},
		{"node a;owns global/theirs", "", "reports no such node"},
		{"node global/g;node a;owns global", "", "reports no such node"},
		{"node !secret;owns pages/!url", "", "from (private) to pages/(private) is left out"},
		{"segment 8 9 100", "shared_memory/8-9>global/8-9:0?", ""},
		{
			"segment 8 9 100;node a;owns shared_memory/8-9 importance=-2;node b;owns shared_memory/8-9 importance=-1",
			"shared_memory/8-9>global/8-9:-1 a>shared_memory/8-9:-2 b>shared_memory/8-9:-1", "",
		},
	} {
		o := decode(answerOf(c.records, targets))
		if got := describeEdges(o); got != c.edges || (c.problem == "") != (len(o.Problems) == 0) || c.problem != "" && !o.mentions(c.problem) {
			t.Errorf("%s: got the edges %q and the problems %v", c.records, got, o.Problems)
		}
	}
}

func TestAFailedProviderIsNotBlamedOnThoseWhoReferToIt(t *testing.T) {
	if o := decode(answerOf("node a;owns b", "node b size=oops")); len(o.Problems) != 1 || len(o.Edges) != 0 {
		t.Errorf("got %+v", o)
	}
}

func TestMentionsOfOnePathAreMerged(t *testing.T) {
	o := decode(answerOf(
		"node a size=1;number n 9223372036854775807 objects;text t first;node global/g size=7;weak;node w;weak;node w",
		"node a size=2;number n 1 objects;text t second;node global/g size=5"))
	a, global, weak := o.Nodes[0], o.Nodes[1], o.Nodes[2]
	want := []model.Entry{{Name: "n", Unit: "objects", Number: math.MaxInt64}, {Name: "t", Text: "first", IsText: true}}
	if len(o.Nodes) != 3 || a.Size != model.Known(3) || !slices.Equal(a.Entries, want) {
		t.Errorf("the process's own node is %+v", a)
	}
	if global.Size != model.Known(7) || global.Weak {
		t.Errorf("the global node is %+v", global)
	}
	if !weak.Weak || weak.Size.IsKnown() {
		t.Errorf("the weak node is %+v", weak)
	}
}

func TestASuballocationHidesTheHashOfAPrivatePath(t *testing.T) {
	if part := decode(answerOf("node pages/!url size=1;from !arena/small")).Nodes[1]; part.PrivateElements != 0b101 {
		t.Errorf("got %+v", part)
	}
}

func TestProblemsAreLimited(t *testing.T) {
	o := decode(answerOf("node a" + strings.Repeat(";owns missing", maxProblems+5)))
	if len(o.Problems) != maxProblems+1 || !o.mentions("and 5 more") {
		t.Errorf("got %v", o.Problems)
	}
}

func TestStacksKeepTheirPointersAndTheirOrder(t *testing.T) {
	var table stackTable
	resolve := func(records ...string) []model.Sample {
		p := &profileReader{heap: "lua"}
		for _, line := range records {
			r, _ := parseRecord(line)
			p.read(&r)
			if r.err != nil {
				t.Fatal(r.err)
			}
		}
		return table.resolve(p).Samples
	}
	before := resolve("frame main a.lua 1", "frame load a.lua 9", "sample 10 1 0 0 0,1", "sample 5 1 0 0 0")
	after := resolve("frame load a.lua 9", "frame main a.lua 1",
		"sample 1 1 0 0 1,0 cut=1", "sample 5 1 5 1 1", "sample 10 1 0 0 1,0", "sample 32 2 16 1 1,0")
	if len(after) != 3 || after[0].Stack != before[0].Stack || after[1].Stack != before[1].Stack || !after[2].Stack.Cut {
		t.Fatalf("got %+v after %+v", after, before)
	}
	if after[0].LiveBytes() != 26 || after[0].AllocatedCount != 3 || after[2].Stack.Frames[0] != before[0].Stack.Frames[0] {
		t.Errorf("got %+v", after)
	}
}
