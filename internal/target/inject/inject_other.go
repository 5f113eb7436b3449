//go:build !linux || !(amd64 || arm64)

package inject

import (
	"context"
	"fmt"
	"runtime"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

var errNoPort = fmt.Errorf("attaching works only on Linux with amd64 or arm64, and this is %s/%s; "+
	"start it with `memcensus run --heap`", runtime.GOOS, runtime.GOARCH)

// Run reports that there is no port to this system.
func Run(context.Context, model.ProcessInfo, Call) (Result, error) { return Result{}, errNoPort }

// CheckSeccomp refuses a process that has a filter, since there is no port to read it with.
func CheckSeccomp(_ context.Context, proc model.ProcessInfo, _ []string) error {
	if procfs.ReadAttributes(proc.PID)["Seccomp"] == "2" {
		return errNoPort
	}
	return nil
}
