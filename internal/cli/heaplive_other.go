//go:build !linux

package cli

import (
	"context"
	"errors"
)

func dumpLiveHeap(context.Context, int, heapDumpFlags) (string, error) {
	return "", errors.New("taking a heap dump needs Linux; take it there, and give its file here")
}
