package viewmodel

import (
	"slices"
	"sync"
)

// cache is a small LRU cache. Concurrent calls for one key compute its value once.
type cache[K comparable, V any] struct {
	mutex   sync.Mutex
	entries []cacheEntry[K, V] // the latest last
}

type cacheEntry[K comparable, V any] struct {
	key   K
	value func() (V, error)
}

func (c *cache[K, V]) get(key K, capacity int, compute func() (V, error)) (V, error) {
	c.mutex.Lock()
	entry := cacheEntry[K, V]{key: key}
	if i := slices.IndexFunc(c.entries, func(e cacheEntry[K, V]) bool { return e.key == key }); i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	} else {
		entry.value = sync.OnceValues(compute)
	}
	c.entries = append(c.entries, entry)
	if len(c.entries) > capacity {
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.mutex.Unlock()
	return entry.value()
}
