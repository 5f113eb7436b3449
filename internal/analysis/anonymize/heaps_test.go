package anonymize

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestDeclarationsGoOnDescribingTheirNodes(t *testing.T) {
	own := model.Heap{Name: "acme", Title: "Acme", Objects: []string{"orders"}}
	own.Parts = []model.Part{{Path: "orders/spare", Role: model.RoleFree}}
	nodes := []model.Node{{Path: "acme/orders/spare", PrivateElements: 0b111}, {Path: "node/external"}}
	dump := &model.Dump{
		Heaps:     model.Heaps{{Name: "node", Usage: model.UsageNative}},
		Processes: []model.ProcessSample{{Report: model.Report{Heaps: model.Heaps{own}, Nodes: nodes}}},
	}
	// A user may have the name of a heap, as in Node's container images.
	out := New(Options{Anonymize: true, UserNames: []string{"node"}}).Dump(dump)
	process := &out.Processes[0]
	heaps, private := out.HeapsOf(process), process.Nodes[0].Path
	if heaps.RoleOf(private) != model.RoleFree || !heaps.Of(private).HoldsObjects(private) {
		t.Errorf("%+v does not describe %s", process.Heaps, private)
	}
	if text := strings.ToLower(fmt.Sprint(process.Heaps)); strings.Contains(text, "acme") ||
		strings.Contains(text, "orders") {
		t.Errorf("a private name stays in %s", text)
	}
	if path := process.Nodes[1].Path; heaps.Of(path).Usage != model.UsageNative {
		t.Errorf("%+v does not describe %s", out.Heaps, path)
	}
}
