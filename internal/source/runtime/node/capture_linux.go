package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/source"
)

// workerTimeout ends the wait for a worker's collection, since it may be blocked for good.
const workerTimeout = time.Minute

// ManagedHeap implements source.Capturer.
func (p *process) ManagedHeap() (source.ManagedHeap, bool) {
	return source.ManagedHeap{Extension: ".heapsnapshot"}, isNode(p)
}

// CollectGarbage implements source.Capturer, for the main thread.
func (p *process) CollectGarbage(ctx context.Context, options source.CaptureOptions) error {
	return job{Task: taskGC, Force: options.IgnoreHeadroom}.run(ctx, p.Info(), nil, nil)
}

// DumpHeap implements source.Capturer, for the main thread.
func (p *process) DumpHeap(ctx context.Context, path string, options source.CaptureOptions) error {
	return p.writeSnapshot(ctx, nil, path, options)
}

// CollectGarbage implements source.Capturer. Through an agent it reaches the workers too.
func (p *profiled) CollectGarbage(ctx context.Context, options source.CaptureOptions) error {
	s := p.responsive(ctx)
	if s == nil {
		return p.process.CollectGarbage(ctx, options)
	}
	return s.collectGarbage(ctx, options)
}

// collectGarbage has every thread collect, unless the heap is too near V8's limit for that.
func (s *session) collectGarbage(ctx context.Context, options source.CaptureOptions) error {
	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	if err := (job{Task: taskCheck, Force: options.IgnoreHeadroom}).run(ctx, s.Proc, s, nil); err != nil {
		return err
	}
	return s.ask(ctx, request{Op: opGC})
}

// DumpHeap implements source.Capturer. Through an agent it opens no port.
func (p *profiled) DumpHeap(ctx context.Context, path string, options source.CaptureOptions) error {
	return p.writeSnapshot(ctx, p.responsive(ctx), path, options)
}

// responsive returns the process's session if its event loop is turning, or else nil.
func (p *profiled) responsive(ctx context.Context) *session {
	if s := p.handle.Session(); s != nil && s.askWithin(ctx, requestTimeout, opUsage) == nil {
		return s
	}
	return nil
}

// writeSnapshot writes the main thread's heap to path, through s unless that is nil. It leaves a
// file only if that is a whole snapshot.
func (p *process) writeSnapshot(ctx context.Context, s *session, path string, options source.CaptureOptions) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = job{Task: taskSnapshot, Force: options.IgnoreHeadroom}.run(ctx, p.Info(), s, file)
	if err == nil && !isWhole(file) {
		err = errors.New("V8 stopped before the snapshot's end")
	}
	err = cmp.Or(err, file.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

func isWhole(snapshot *os.File) bool {
	tail := make([]byte, 8)
	end, _ := snapshot.Seek(0, io.SeekCurrent)
	_, _ = snapshot.ReadAt(tail, end-int64(len(tail)))
	return bytes.HasSuffix(bytes.TrimSpace(tail), []byte("]}"))
}
