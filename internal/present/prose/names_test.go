package prose

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

func TestAdviceOnNamesIsGivenWhereTheyMatterAndHasNotBeenFollowed(t *testing.T) {
	stripped := func(path string) *model.Frame {
		module := &model.Module{Path: path, BuildID: "abcd", Distribution: "debian", DebugPackage: "x-dbgsym=1"}
		return &model.Frame{Module: module, Address: 0x10}
	}
	own := &model.Frame{Module: &model.Module{Path: "/srv/shop"}, Lines: []model.Line{{Function: "load_orders"}}}
	server, library := stripped("/usr/bin/memcached"), stripped("/usr/lib/libstdc++.so.6")
	asking := func(server string) model.SymbolSearch {
		return model.SymbolSearch{
			Asks:      func(host string) bool { return host == server },
			Unfetched: func(string) string { return "no server has them" },
		}
	}
	const variable = "DEBUGINFOD_URLS=https://debuginfod.debian.net"
	for name, c := range map[string]struct {
		frames         []*model.Frame
		bytes          int64
		search         model.SymbolSearch
		text, variable string
	}{
		"stripped":                    {[]*model.Frame{server}, 90, model.SymbolSearch{}, "`apt install x-dbgsym=1`", variable},
		"its server was asked":        {[]*model.Frame{server}, 90, asking("debuginfod.debian.net"), "no server has them", ""},
		"another server was asked":    {[]*model.Frame{server}, 90, asking("debuginfod.ubuntu.com"), "no server has them", variable},
		"a small part":                {[]*model.Frame{server}, 10, model.SymbolSearch{}, "", ""},
		"folded beneath the own code": {[]*model.Frame{own, library}, 90, model.SymbolSearch{}, "", ""},
	} {
		samples := []model.Sample{
			{Stack: &model.Stack{Frames: c.frames}, AllocatedBytes: c.bytes << 20},
			{Stack: &model.Stack{Frames: []*model.Frame{own}}, AllocatedBytes: (100 - c.bytes) << 20},
		}
		n := &Narrative{Explanation: &explain.Explanation{Query: explain.Query{Recording: &model.Recording{Symbols: c.search}}}}
		profile := model.ProcessProfile{Proc: &model.ProcessInfo{}, Profile: model.Profile{Samples: samples}}
		got := n.AdviseOnNames([]calltree.Heap{{Profiles: []model.ProcessProfile{profile}}})
		if !strings.Contains(got.Text, c.text) || (got.Text == "") != (c.text == "") || got.Variable != c.variable || got.Flag != "" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
