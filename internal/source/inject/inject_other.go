//go:build !linux || !(amd64 || arm64)

package inject

import (
	"context"
	"fmt"
	"runtime"
)

// Run reports that there is no port to this system.
func Run(context.Context, int, Call) (Result, error) {
	return Result{}, fmt.Errorf("attaching works only on Linux with amd64 or arm64, and this is %s/%s; start it with `memcensus run --heap`", runtime.GOOS, runtime.GOARCH)
}
