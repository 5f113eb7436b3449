package android

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/memcensus/memcensus/internal/source"
)

// stallTimeout is how long a heap dump may stop growing before it is given up.
const stallTimeout = time.Minute

// heapDumpEnd is the record that closes a heap dump: its tag, a time, and a length of 0.
const heapDumpEnd, recordHeaderBytes = 0x2c, 9

// DumpHeap makes the process write its Java heap on the device, and copies that to path once it is complete.
func (p *appProcess) DumpHeap(ctx context.Context, path string, _ source.CaptureOptions) (err error) {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	a, process := p.source.platform.app, p.proc
	remote := "/data/local/tmp/memcensus-" + rand.Text() + ".hprof"
	defer a.remove(ctx, remote)
	said, err := a.run(ctx, pullTimeout, "shell", "am", "dumpheap", strconv.Itoa(process.PID), remote)
	if err == nil && (bytes.Contains(said, []byte("Exception")) || bytes.Contains(said, []byte("Error"))) {
		err = errors.New(gist(said))
	}
	if errors.Is(err, errDevice) || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	} else if err != nil {
		return fmt.Errorf("the device will not dump the heap of %s (%w); it needs a debuggable build of the app", process.Name, err)
	}

	// The command may return while the app is still writing.
	largest, grew := int64(-1), time.Now()
	for wait := 100 * time.Millisecond; time.Since(grew) < stallTimeout; wait = min(2*wait, 5*time.Second) {
		isComplete := false
		err := a.withCopy(ctx, remote, func(file *os.File, size int64) (err error) {
			if size > largest {
				largest, grew = size, time.Now()
			}
			isComplete = endsDump(file, size)
			if isComplete {
				_, err = io.Copy(out, file)
			}
			return err
		})
		if err != nil || isComplete {
			return err
		}
		if !pause(ctx, wait) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("%s stopped writing its heap dump before the end; check that it still runs and that the device has room", process.Name)
}

func endsDump(file io.ReaderAt, size int64) bool {
	var last [recordHeaderBytes]byte
	_, err := file.ReadAt(last[:], size-recordHeaderBytes)
	return err == nil && last[0] == heapDumpEnd && string(last[5:]) == "\x00\x00\x00\x00"
}

// withCopy pulls a file of the device for the length of a call.
func (a *App) withCopy(ctx context.Context, remote string, use func(file *os.File, size int64) error) error {
	dir, err := os.MkdirTemp("", "memcensus-")
	if err != nil {
		return fmt.Errorf("cannot make a temporary file: %w; set TMPDIR to a writable directory", err)
	}
	defer os.RemoveAll(dir)
	local := filepath.Join(dir, "pulled")
	if _, err := a.run(ctx, pullTimeout, "pull", remote, local); err != nil {
		return fmt.Errorf("cannot pull %s: %w", remote, err)
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(file, info.Size())
}
