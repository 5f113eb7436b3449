//go:build sdk

package main

import (
	"context"

	memcensus "github.com/memcensus/memcensus/sdk"
)

func init() {
	if err := memcensus.Start("minimal"); err != nil {
		panic(err)
	}
	memcensus.Register("cache", func(_ context.Context, r *memcensus.Report) error {
		r.Heap("cache/images", 4096).Count("images", 1)
		return nil
	})
}
