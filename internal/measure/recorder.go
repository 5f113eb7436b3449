// Package measure does the work of the commands that measure: run, record, snap, top, page, doctor, and a
// heap dump of a running process. It is also where a recorder gets its platform and its sources.
package measure

import (
	"context"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source/platform/android"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

// Target is what is measured: the processes of this machine that Selection picks, or an app on a device.
type Target struct {
	linux.Selection
	// App, unless empty, is the app's package. Serial picks among several devices.
	App, Serial string
}

// NewRecorder returns a recorder of a target. It has the sources of the target's platform, and beside
// them any in config.Sources.
func NewRecorder(target Target, config recorder.Config) (*recorder.Recorder, error) {
	if target.App == "" {
		return newLocalRecorder(target.Selection, config)
	}
	app, err := android.Open(target.App, target.Serial)
	if err != nil {
		return nil, err
	}
	ctx, stop := console.UntilInterrupted(context.Background())
	defer stop()
	platform, err := app.Connect(ctx)
	if err != nil {
		return nil, err
	}
	config.Platform = platform.Start
	config.Sources = append(slices.Clip(config.Sources), platform.Factory(config.DetailPeriod, config.Duration))
	config.Detail = model.Light // mappings take too long for any but the dumps that are asked for
	return recorder.New(config)
}

// InBackground starts each task in a goroutine. stop ends their context, and waits for them.
func InBackground(ctx context.Context, tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
