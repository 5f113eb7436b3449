package providertest_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	memcensus "github.com/memcensus/memcensus/sdk"
	"github.com/memcensus/memcensus/sdk/providertest"
)

func TestRunReturnsWhatWasReported(t *testing.T) {
	profile := memcensus.Profile{Heap: "lua", Interval: 64, Samples: []memcensus.Sample{
		{Stack: []memcensus.Frame{{Function: "main", File: "my file.lua", Line: 1}, {Function: "load"}}, AllocatedBytes: 8, AllocatedCount: 1},
		{Cut: true, AllocatedBytes: 4, AllocatedCount: 2, FreedBytes: 2, FreedCount: 1},
	}}
	heap := memcensus.Heap{Name: "lua", Parent: "malloc", Collected: true, Usage: memcensus.UsageManaged, Parts: []memcensus.Part{
		{Path: "all objects", Role: memcensus.RoleObjects}, {Path: "*/stack", Usage: memcensus.UsageStack},
	}}
	got := providertest.Run(t, func(_ context.Context, r *memcensus.Report) error {
		r.Heap("cache", 1).Count("items", 1)
		r.Node("pages/"+memcensus.Private("a/b"), 4).At(4096, 4).Text("user", memcensus.Private("ada 100%"))
		r.Heap("cache", 2).Count("items", 4)
		r.Group("table").OwnsByDefault("cache", 0).In(memcensus.Segment{Device: 1, Inode: 2, Size: 9}, 3).Weak()
		r.DeclareHeap(heap)
		r.Profile(profile)
		return nil
	}, providertest.Request{Detail: memcensus.Detailed})

	want := providertest.Result{Profiles: []memcensus.Profile{profile}, Nodes: map[string]providertest.Node{
		"cache": {Size: 3, HasSize: true, From: "go/heap", Entries: map[string]providertest.Entry{"items": {Number: 5, Unit: "objects"}}},
		`pages/a\b`: {
			Size: 4, HasSize: true, Private: true,
			Ranges:  []providertest.Range{{Address: 4096, Size: 4}},
			Entries: map[string]providertest.Entry{"user": {Text: "ada 100%", Private: true}},
		},
		"table":             {Owns: "shared_memory/1-2", Importance: 3, Weak: true},
		"shared_memory/1-2": {Size: 9, HasSize: true},
	}}
	want.Heaps = []memcensus.Heap{heap}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// spy notes a failure in place of ending the test.
type spy struct {
	testing.TB
	failure string
}

func (s *spy) Fatalf(format string, args ...any) { s.failure += fmt.Sprintf(format, args...) }

func TestRunFailsOnWhatARecorderRefuses(t *testing.T) {
	for want, report := range map[string]func(*memcensus.Report){
		"empty element":   func(r *memcensus.Report) { r.Heap("cache/", 1) },
		"impossible size": func(r *memcensus.Report) { r.Heap("cache", -1) },
		"edges to both":   func(r *memcensus.Report) { r.Heap("cache", 1).From("malloc") },
		"cannot be named": func(r *memcensus.Report) { r.Group("cache").Count("size", 1) },
		"no name for a":   func(r *memcensus.Report) { r.DeclareHeap(memcensus.Heap{Name: "a/b"}) },
		"longer than":     func(r *memcensus.Report) { r.Group(strings.Repeat("a", 5000)) },
		"more than it allocated": func(r *memcensus.Report) {
			r.Profile(memcensus.Profile{Heap: "lua", Samples: []memcensus.Sample{{FreedBytes: 1}}})
		},
	} {
		s := &spy{TB: t}
		providertest.Run(s, func(_ context.Context, r *memcensus.Report) error {
			report(r)
			return nil
		}, providertest.Request{Detail: memcensus.Detailed})
		if !strings.Contains(s.failure, want) {
			t.Errorf("got the failure %q, want %q", s.failure, want)
		}
	}

	s := &spy{TB: t}
	providertest.Run(s, func(context.Context, *memcensus.Report) error { return errors.New("no luck") }, providertest.Request{})
	if !strings.Contains(s.failure, "no luck") {
		t.Errorf("got the failure %q", s.failure)
	}
}
