// Package memcensus lets a program describe its memory in its own words, so that
// the memcensus tool can show "cache/images" where it would have shown "heap".
//
//	func main() {
//		memcensus.Start("worker")
//		defer memcensus.Stop()
//
//		memcensus.Register("cache", func(ctx context.Context, r *memcensus.Report) error {
//			r.Heap("cache/images", cache.Bytes()).Count("images", cache.Len())
//			return nil
//		})
//		// …
//	}
//
// Start alone reports the Go runtime's classes of memory, its heap profile and
// its collections. Libraries call [Register] and leave Start to the program.
//
// Nothing runs until a recorder connects. Every function is safe for concurrent
// use. On systems other than Linux, Start does nothing, so no provider is called.
package memcensus
