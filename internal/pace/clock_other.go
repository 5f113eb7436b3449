//go:build !linux

package pace

import "time"

// threadTime falls back on wall time, which is never less than a thread's CPU time.
func threadTime() time.Duration { return time.Duration(time.Now().UnixNano()) }
