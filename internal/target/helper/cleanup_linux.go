package helper

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// cleanupDelay lets a target act on what it was last asked, which may need or create the file.
const cleanupDelay = 2 * time.Second

var cleanup = Define("cleanup", func(ctx context.Context, name string, report func(error)) {
	const folder = 3
	report(nil)
	<-ctx.Done()
	time.Sleep(cleanupDelay)
	_ = unix.Unlinkat(folder, name, 0)
})

// RemoveAfterDeath has a temporary file removed if this process dies before it calls cancel.
// The file need not exist yet. If no helper can be started, it would stay.
func RemoveAfterDeath(path string) (cancel func()) {
	folder, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	defer folder.Close()
	p, err := cleanup.Start(filepath.Base(path), folder)
	if err != nil {
		return func() {}
	}
	return p.Kill
}
