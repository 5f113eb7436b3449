package ownership

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

// referenceCase is a small graph with the sizes that Chromium's own tools
// give: catapult for the sizes, and Perfetto for the shared footprint.
type referenceCase struct {
	Name      string
	Processes []struct {
		PID   model.ProcessID
		Nodes []struct {
			ID      uint64
			Path    string
			Size    *int64
			Weak    bool
			Entries map[string]int64
		}
		Edges []model.Edge
	}
	Expected []struct {
		PID       model.ProcessID
		Path      string
		Size      *int64
		Effective float64 `json:"effective_size"`
		Entries   map[string]int64
	}
	SharedFootprint map[model.ProcessID]int64 `json:"shared_footprint_bytes"`
}

func amount(size *int64) model.Amount {
	if size == nil {
		return model.Amount{}
	}
	return model.Known(*size)
}

func (c *referenceCase) input() []model.ProcessSample {
	var processes []model.ProcessSample
	for _, p := range c.Processes {
		report := model.Report{Edges: p.Edges}
		for _, n := range p.Nodes {
			node := model.Node{ID: n.ID, Path: n.Path, Size: amount(n.Size), Weak: n.Weak}
			for name, value := range n.Entries {
				node.Entries = append(node.Entries, model.Entry{Name: name, Number: value})
			}
			report.Nodes = append(report.Nodes, node)
		}
		processes = append(processes, model.ProcessSample{Proc: p.PID, Report: report})
	}
	return processes
}

func TestSizesMatchChromiums(t *testing.T) {
	text, err := os.ReadFile("testdata/cases.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []referenceCase }
	if err := json.Unmarshal(text, &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("read %d cases: %v", len(file.Cases), err)
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			g := resolve(t, c.input()...)
			if len(g.Nodes) != len(c.Expected) {
				t.Errorf("%d nodes, want %d", len(g.Nodes), len(c.Expected))
			}
			for _, want := range c.Expected {
				got := g.Nodes[at(t, g, want.PID, want.Path)]
				if got.Size != amount(want.Size) || math.Abs(got.Effective-want.Effective) > 0.01 {
					t.Errorf("%s: size %v, effective %v; want %v, %v", want.Path, got.Size, got.Effective, amount(want.Size), want.Effective)
				}
				entries := map[string]int64{}
				for _, entry := range got.Entries {
					entries[entry.Name] = entry.Number
				}
				if !maps.Equal(entries, want.Entries) {
					t.Errorf("%s: entries %v, want %v", want.Path, entries, want.Entries)
				}
			}
			if !maps.Equal(g.SharedFootprint, c.SharedFootprint) {
				t.Errorf("shared footprint %v, want %v", g.SharedFootprint, c.SharedFootprint)
			}
			wantProblems(t, g, 0)
		})
	}
}
