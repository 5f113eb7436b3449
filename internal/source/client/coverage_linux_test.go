package client

import (
	"maps"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

func TestASizeCoversItsDeclaredHeap(t *testing.T) {
	size := model.Known(1)
	for _, c := range []struct {
		node model.Node
		want source.Coverage
	}{
		{model.Node{Path: "go/heap", Size: size}, source.Coverage{"go": source.Sizes | source.Collections}},
		{model.Node{Path: "go/heap/__1f"}, nil}, // what a provider's `from go/heap` implies
		{model.Node{Path: "v8/heap/old_space", Size: size}, source.Coverage{"v8": source.Sizes}},
		{model.Node{Path: "java/heap", Size: size}, source.Coverage{"java": source.Sizes}},
		{model.Node{Path: "lisp/cells", Size: size}, source.Coverage{"lisp": source.Sizes}},
		{model.Node{Path: "cache/images", Size: size}, nil},
		{model.Node{Path: model.MallocLive, Size: size}, source.Coverage{"malloc": source.Sizes}},
		{model.Node{Path: model.MallocLive + "/__1f"}, source.Coverage{"malloc": source.Parts}},
		{model.Node{Path: "malloc/other", Size: size}, nil},
	} {
		result := source.Result{Report: model.Report{Nodes: []model.Node{c.node}, Heaps: model.Heaps{{Name: "lisp"}}}}
		noteCoverage(&result)
		if !maps.Equal(result.Covers, c.want) {
			t.Errorf("%s covers %v, want %v", c.node.Path, result.Covers, c.want)
		}
	}
}
