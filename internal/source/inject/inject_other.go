//go:build !linux || !(amd64 || arm64)

package inject

import (
	"context"
	"fmt"
	"runtime"

	"github.com/memcensus/memcensus/internal/model"
)

var errNoPort = fmt.Errorf("attaching works only on Linux with amd64 or arm64, and this is %s/%s; "+
	"start it with `memcensus run --heap`", runtime.GOOS, runtime.GOARCH)

// Run reports that there is no port to this system.
func Run(context.Context, model.Proc, Call) (Result, error) { return Result{}, errNoPort }

// CheckSeccomp reports that there is no port to this system.
func CheckSeccomp(context.Context, model.Proc, []int) error { return errNoPort }
