package aboutmemory

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

// The expected files list the nodes that about:memory itself drew.
func TestEveryRowOfAboutMemory(t *testing.T) {
	for _, name := range []string{"fixtures/before.json.gz", "fixtures/after.json.gz", "fixtures/anonymized.json.gz", "public/crash-dump-good.json"} {
		t.Run(name, func(t *testing.T) {
			stem, _, _ := strings.Cut(name, ".")
			want := strings.Split(strings.TrimSpace(string(content(t, testenv.Shared(t, "firefox/"+stem+".expected.tsv")))), "\n")[1:]
			o := open(t, content(t, testenv.Shared(t, "firefox/"+name)))
			var got []string
			for _, node := range o.graph.Nodes {
				shape := "inner"
				if node.Leaf && strings.Contains(node.Path, "/") {
					shape = "leaf"
				} else if node.Leaf {
					shape = "single"
				}
				got = append(got, fmt.Sprintf("%s\t%s\t%d\t%d\t%s", o.Proc(node.Proc).Name, node.Path, node.Size.OrZero(), slices.Index(unitNames, node.Unit), shape))
				if node.View == model.Under(node.Path, Explicit) {
					t.Errorf("%s: View is %v", node.Path, node.View)
				}
				if !node.View && math.Round(node.Effective) != float64(node.Size.OrZero()) {
					t.Errorf("%s has the size %d and the effective size %f", node.Path, node.Size.OrZero(), node.Effective)
				}
			}
			slices.Sort(got)
			slices.Sort(want)
			if len(got) != len(want) {
				t.Errorf("got %d rows, want %d", len(got), len(want))
			}
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("got  %s\nwant %s", got[i], want[i])
				}
			}
			if complaints := o.complaints(); complaints != "" {
				t.Errorf("a sound report drew complaints:\n%s", complaints)
			}
		})
	}
}

func TestEarlyFormWithoutProcessNames(t *testing.T) {
	o := open(t, content(t, testenv.Shared(t, "firefox/public/memory-reports-good.json")))
	if name := o.Proc(1).Name; name != "Main Process" {
		t.Errorf("the process is named %q", name)
	}
	if got := o.node(Unclassified).Size; got != model.Known(1_000_000) {
		t.Errorf("heap-unclassified is %v", got)
	}
}

func TestProcessNames(t *testing.T) {
	for _, want := range []Process{
		{Name: "Main Process (pid 16955)", Type: "main", PID: 16955},
		{Name: "Main Process (pid NNN)", Type: "main"},
		{Name: "webIsolated=http://localhost (pid 2)", Type: "webIsolated", PID: 2},
		{Name: "Utility (pid 3, sandboxingKind 0)", Type: "Utility", PID: 3},
		{Name: "/init", Type: "/init"},
	} {
		if got := identify(want.Name); got.Type != want.Type || got.PID != want.PID {
			t.Errorf("%s: got the type %q and pid %d", want.Name, got.Type, got.PID)
		}
	}
}
