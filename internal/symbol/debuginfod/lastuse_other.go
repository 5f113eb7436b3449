//go:build !linux

package debuginfod

import (
	"io/fs"
	"time"
)

func lastUse(_ fs.FileInfo, fallback time.Time) time.Time { return fallback }
