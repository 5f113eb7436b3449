package explain

import (
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

func TestLifetimesOutlastAKilledRecorder(t *testing.T) {
	dump := func(trigger model.Trigger, sizes ...int64) model.Dump {
		profile := model.Profile{Heap: "java", Samples: []model.Sample{{Stack: &model.Stack{}}}}
		for i, size := range sizes {
			profile.Grain, profile.Lifetimes = time.Millisecond, append(profile.Lifetimes, model.Lifetime{Sample: i % 2 * 7, Bytes: size})
		}
		return model.Dump{Trigger: trigger, Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Profiles: []model.Profile{profile}}}}}
	}
	// Every second lifetime names a sample that does not exist.
	dumps := []model.Dump{dump(model.Explicit, 10), dump(model.Explicit, 10, 99, 20), dump(model.Periodic), dump(model.Periodic)}
	recording := &model.Recording{Load: func(n int) (*model.Dump, error) { return &dumps[n], nil }}
	for i := range dumps {
		recording.Dumps = append(recording.Dumps, footprint.Summarize(&dumps[i]))
	}
	rows, err := Query{Recording: recording, At: AtPeak}.Lifetimes()
	var sizes []int64
	for _, row := range rows {
		sizes = append(sizes, row.Bytes)
	}
	if err != nil || !slices.Equal(sizes, []int64{10, 20}) {
		t.Errorf("got %v and %v, want those of the last dump that was asked for", sizes, err)
	}
}
