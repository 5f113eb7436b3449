package folded

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/model"
)

func stack(names ...string) *model.Stack {
	frame := &model.Frame{}
	for _, name := range names {
		frame.Lines = append(frame.Lines, model.Line{Function: name})
	}
	return &model.Stack{Frames: []*model.Frame{frame}}
}

func profileOf(process string, samples ...model.Sample) model.ProcessProfile {
	return model.ProcessProfile{Proc: &model.ProcessInfo{Name: process}, Profile: model.Profile{Samples: samples}}
}

func TestStacksAreMergedAndSorted(t *testing.T) {
	unnamed := &model.Stack{Cut: true, Frames: []*model.Frame{
		{Address: 0x77}, {Module: &model.Module{Path: "/lib/libfoo.so"}, Address: 0x1234},
	}}
	profiles := []model.ProcessProfile{
		profileOf("worker",
			model.Sample{Stack: stack("main", "operator new"), Thread: "a", AllocatedBytes: 30, FreedBytes: 10},
			model.Sample{Stack: stack("main", "freed"), AllocatedBytes: 5, FreedBytes: 5},
			model.Sample{Stack: unnamed, AllocatedBytes: 3}),
		profileOf("worker", model.Sample{Stack: stack("main", "operator new"), Thread: "b", AllocatedBytes: 100}),
		profileOf("#pool 2", model.Sample{Stack: stack("<[u8; 4]>::clone\n"), AllocatedBytes: 2}),
		{Profile: model.Profile{Samples: []model.Sample{{AllocatedBytes: 1}}}},
	}
	const want = `(unknown) 1
_pool_2;<[u8: 4]>::clone? 2
worker;(cut);0x77;libfoo.so+0x1234 3
worker;main;operator new 120
`
	var got strings.Builder
	if err := Write(&got, profiles, (*model.Sample).LiveBytes); err != nil || got.String() != want {
		t.Fatalf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestNoNameBreaksTheLine(t *testing.T) {
	line := regexp.MustCompile(`^[^#;\pC\p{Zl}\p{Zp}][^;\pC\p{Zl}\p{Zp}]*;[^;\pC\p{Zl}\p{Zp}]+ 9\n$`)
	twoValues := regexp.MustCompile(` [\d.]+ 9\n$`)
	name := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a1 ;#\n\r\x00\x1b\u2028"))))
	rapid.Check(t, func(t *rapid.T) {
		sample := model.Sample{Stack: stack(name.Draw(t, "function")), AllocatedBytes: 9}
		var got strings.Builder
		err := Write(&got, []model.ProcessProfile{profileOf(name.Draw(t, "process"), sample)}, (*model.Sample).LiveBytes)
		if err != nil || !line.MatchString(got.String()) || twoValues.MatchString(got.String()) {
			t.Fatalf("got %q, %v", &got, err)
		}
	})
}

func TestWriteErrorsAreReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	err := Write(writer, []model.ProcessProfile{profileOf("a", model.Sample{AllocatedBytes: 1})}, (*model.Sample).LiveBytes)
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v", err)
	}
}
