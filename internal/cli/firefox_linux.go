package cli

import (
	"time"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/browser/firefox"
)

func firefoxSource(timeout time.Duration) func(source.Host) (source.Source, error) {
	return func(source.Host) (source.Source, error) { return firefox.New(timeout), nil }
}
