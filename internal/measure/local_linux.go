package measure

import (
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/all"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

func newLocalRecorder(selection linux.Selection, config recorder.Config) (*recorder.Recorder, error) {
	config.Platform = func(start time.Time) (source.Platform, error) { return linux.NewGroup(selection, start) }
	config.Sources, config.Announce = slices.Concat(config.Sources, all.Sources), api.Announce
	return recorder.New(config)
}
