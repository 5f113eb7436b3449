package glibc

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/target"
)

// The subject is this process under invented mappings, so a walk that takes place
// shows by finding no glibc.
func TestWhenAProcessIsWalked(t *testing.T) {
	const walked, overBudget, silent = "not use a version of malloc", "only as often as that stays cheap", ""
	s := sourcetest.Driver{Source: allocator.New(sourcetest.NewHost(), Allocator{})}
	for _, step := range []struct {
		name      string
		heapBytes int64
		activity  uint64
		request   source.Request
		want      string
	}{
		{"a light dump", 1 << 40, 1, source.Request{Detail: model.Light, Explicit: true}, silent},
		{"a failure in a small heap", 1 << 20, 1, source.Request{Detail: model.Detailed, Explicit: true}, silent},
		{"a scheduled dump of a huge heap", 1 << 40, 2, source.Request{Detail: model.Detailed}, overBudget},
		{"an explicit one", 1 << 40, 2, source.Request{Detail: model.Detailed, Explicit: true}, walked},
		{"a scheduled one while it sleeps", 1 << 41, 2, source.Request{Detail: model.Detailed}, walked},
		{"a scheduled one after it ran", 1 << 41, 3, source.Request{Detail: model.Detailed}, overBudget},
	} {
		process := &model.ProcessSample{Maps: []model.Mapping{
			{Size: target.PageSize, Perms: model.PermRead | model.PermWrite, Path: "/lib/libc.so.6", Category: model.CategoryCode},
			{Start: target.PageSize, Path: "[heap]", Category: model.CategoryMalloc, Anonymous: step.heapBytes},
		}}
		subject := source.Subject{Proc: model.ProcessInfo{ID: 1, Image: model.Image{PID: os.Getpid()}}, Sample: process, Activity: step.activity}
		process.Report = s.Collect(context.Background(), subject, step.request).Report
		if got := process.WhyNoWalk(); !strings.Contains(got, step.want) || step.want == silent && got != "" || len(process.Problems) > 0 {
			t.Errorf("%s: got the reason %q and the problems %v, want %q", step.name, got, process.Problems, step.want)
		}
	}
}
