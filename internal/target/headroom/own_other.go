//go:build !linux

package headroom

// Own returns 0, because the limits are unknown here.
func Own() int64 { return 0 }
