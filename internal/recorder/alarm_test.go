package recorder

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

func TestAPlatformWithoutPollsSoundsTheAlarmOnceForEachRise(t *testing.T) {
	sizes := []int64{50, 120, 120, 95, 130, 130}
	platform := &fakePlatform{}
	platform.measure = func() (size int64, err error) {
		if len(sizes) == 0 {
			platform.endOldest()
			return 0, nil
		}
		size, sizes = sizes[0], sizes[1:]
		return size * mib, nil
	}
	config := DefaultConfig()
	config.DumpInterval, config.Detail, config.DumpAbove = time.Millisecond, model.Light, units.Portion{Bytes: 100 * mib}
	recorder, memory := recordFake(t, platform, config)
	recorder.Run(t.Context(), func(err error) { t.Error(err) })
	if err := recorder.End(model.End{}); err != nil {
		t.Fatal(err)
	}
	var detailed []int
	for n, dump := range memory.Recording.Dumps {
		if dump.Detail == model.Detailed {
			detailed = append(detailed, n)
		}
	}
	if events := memory.Recording.Events; !slices.Equal(detailed, []int{2}) || len(events) != 1 || events[0].Name != "above 100 MiB" {
		t.Errorf("the detailed dumps are %v, and the events %v", detailed, events)
	}
}

func TestALostPlatformEndsTheRunAndKeepsWhatWasRecorded(t *testing.T) {
	lost, dumps := errors.New("offline"), 0
	platform := &fakePlatform{measure: func() (int64, error) {
		dumps++
		if dumps > 2 {
			return 0, lost
		}
		return mib, nil
	}}
	config := DefaultConfig()
	config.DumpInterval, config.Detail = time.Millisecond, model.Light
	recorder, memory := recordFake(t, platform, config)
	var failure error
	recorder.Run(t.Context(), func(err error) { failure = err })
	if err := recorder.Finish(model.End{}); err != nil || !errors.Is(failure, lost) || len(memory.Recording.Dumps) != 2 {
		t.Errorf("got %d dumps, the failure %v and %v", len(memory.Recording.Dumps), failure, err)
	}
}
