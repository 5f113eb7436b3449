//go:build linux

package main

import (
	"context"
	"slices"
	"sync"

	memcensus "github.com/memcensus/memcensus/sdk"
)

const maxImages = 200

// storefront shows products. Its cache grows and then levels off, as a healthy
// one does.
type storefront struct {
	catalog *catalog

	mu     sync.Mutex
	images map[int][]byte
}

func newStorefront(catalog *catalog) *storefront {
	s := &storefront{catalog: catalog, images: map[int][]byte{}}
	memcensus.Register("images", s.report)
	memcensus.OnMinimize("images", s.dropImages)
	return s
}

func (s *storefront) show(product int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.images[product] == nil && len(s.images) < maxImages {
		s.images[product] = slices.Clone(s.catalog.photo(product))
	}
}

func (s *storefront) report(_ context.Context, r *memcensus.Report) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Heap("cache/images", memcensus.DeepSize(s.images)).Count("images", len(s.images))
	return nil
}

func (s *storefront) dropImages(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.images)
	return nil
}
