// Package jemalloc checks the walk of jemalloc's heap against the allocator's own statistics, and against Redis.
package jemalloc
