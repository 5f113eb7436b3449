package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// workerTimeout ends the wait for a worker's collection, since it may be blocked for good.
const workerTimeout = time.Minute

// Manages reports whether a process runs Node.
func (s *Source) Manages(proc model.ProcessInfo) bool { return s.executables.isNode(proc.PID) }

// ManagedHeap implements source.Capturer.
func (*process) ManagedHeap() (source.ManagedHeap, bool) {
	return source.ManagedHeap{Extension: ".heapsnapshot"}, true
}

// CollectGarbage implements source.Capturer, for the main thread.
func (p *process) CollectGarbage(ctx context.Context, options source.CaptureOptions) error {
	return job{Task: taskGC, Force: options.IgnoreHeadroom}.run(ctx, p.proc, nil, nil)
}

// DumpHeap implements source.Capturer, for the main thread.
func (p *process) DumpHeap(ctx context.Context, path string, options source.CaptureOptions) error {
	return writeSnapshot(ctx, p.proc, nil, path, options)
}

// CollectGarbage implements source.Capturer. Through an agent it reaches the workers too.
func (p *profiled) CollectGarbage(ctx context.Context, options source.CaptureOptions) error {
	a := p.profiler.responsive(ctx, p.proc)
	if a == nil {
		return p.process.CollectGarbage(ctx, options)
	}
	return collectThrough(ctx, a, p.proc, options)
}

func collectThrough(ctx context.Context, a *agent, proc model.ProcessInfo, options source.CaptureOptions) error {
	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	if err := (job{Task: taskCheck, Force: options.IgnoreHeadroom}).run(ctx, proc, a, nil); err != nil {
		return err
	}
	return a.ask(ctx, request{Op: opGC})
}

// DumpHeap implements source.Capturer. Through an agent it opens no port.
func (p *profiled) DumpHeap(ctx context.Context, path string, options source.CaptureOptions) error {
	return writeSnapshot(ctx, p.proc, p.profiler.responsive(ctx, p.proc), path, options)
}

// responsive returns the agent of a process, if its event loop is turning.
func (p *Profiler) responsive(ctx context.Context, proc model.ProcessInfo) *agent {
	if a := p.find(proc); a != nil && a.askWithin(ctx, requestTimeout, opUsage) == nil {
		return a
	}
	return nil
}

// writeSnapshot leaves a file only if it is a whole snapshot.
func writeSnapshot(ctx context.Context, proc model.ProcessInfo, a *agent, path string, options source.CaptureOptions) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = job{Task: taskSnapshot, Force: options.IgnoreHeadroom}.run(ctx, proc, a, file)
	if err == nil && !isWhole(file) {
		err = errors.New("V8 stopped before the snapshot's end")
	}
	if err = cmp.Or(err, file.Close()); err != nil {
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
