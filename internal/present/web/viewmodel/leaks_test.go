package viewmodel

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
)

func TestTheViewerGivesTheAnswersVerdictOnLeaks(t *testing.T) {
	for verdict, mebibytes := range map[string]func(second int64) int64{
		"No leaks of": func(int64) int64 { return 10 },
		"Cannot tell": func(second int64) int64 { return 10 + second/8*10 },
	} {
		var dumps []*model.Dump
		for second := range int64(30) {
			dumps = append(dumps, &model.Dump{Time: time.Duration(second) * time.Second, Trigger: model.Periodic, Processes: []model.ProcessSample{sized(1, mebibytes(second)<<20)}})
		}
		recording := record([]model.ProcessInfo{{ID: 1, Name: "shop"}}, dumps, nil)
		rapid.Check(t, func(t *rapid.T) {
			answer, err := prose.Narrate(explain.Query{Recording: recording, At: explain.AtPeak})
			notes := ask[*Findings](t, recording, "findings", Params{}).Notes
			if err != nil || len(notes) != 1 || !strings.HasPrefix(notes[0].Text, verdict) || !slices.Contains(answer.Context, notes[0].Text) {
				t.Fatalf("want %q in the viewer's %+v, and in the answer's %q (%v)", verdict, notes, answer.Context, err)
			}
		})
	}
}
