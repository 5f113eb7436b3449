//go:build !linux

package malloc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/source"
)

// Source cannot be made on this system.
type Source struct {
	source.Source
	source.Launcher
	source.Profiler
}

// New reports that there is no shim for this system.
func New(source.Host, Options) (*Source, error) {
	return nil, errors.New("native heap profiling needs Linux: run without --heap")
}
