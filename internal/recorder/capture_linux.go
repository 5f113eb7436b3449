package recorder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/helper"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// ErrAmbiguous reports a request for one process that several could be meant by.
var ErrAmbiguous = errors.New("say which process is meant, with --pid")

// HeapDumpRequest asks for one process's heap.
type HeapDumpRequest struct {
	// PID may be 0 if only one process has a heap to dump.
	PID int
	// Path is absolute. It names the file, or the directory for a new one.
	Path string
	// Replace lets the complete file take the place of an existing one.
	Replace bool
	// IgnoreHeadroom takes the dump even if the process may run out of memory.
	IgnoreHeadroom bool
}

// CollectionRequest asks for a full collection in one process, or if PID is 0 in every one
// with a managed heap.
type CollectionRequest struct {
	PID            int
	IgnoreHeadroom bool
}

type managed struct {
	proc     model.ProcessInfo
	capturer source.Capturer
}

// findManaged returns the process pid, or all if it is 0, as far as a source can
// capture them. If there are none, it returns the refusal.
func (r *Recorder) findManaged(pid int) (found []managed, refusal Capture, err error) {
	if err := r.checkMember(pid); err != nil {
		return nil, refusal, err
	}
	var subjects []source.Subject
	r.whileRecording(func() {
		r.group.Refresh()
		subjects = r.subjects(pid)
	})
	refusal = Capture{Status: CaptureNotProfiling, Reason: "no process of this recording is a JVM or Node"}
	for _, subject := range subjects {
		if pid != 0 {
			refusal.Proc, refusal.Reason = subject.Proc, "it is neither a JVM nor Node, as far as this user can see"
		}
		for _, s := range r.sources {
			if capturer, ok := s.(source.Capturer); ok && capturer.Manages(subject.Proc) {
				found = append(found, managed{subject.Proc, capturer})
				break
			}
		}
	}
	return found, refusal, nil
}

// CollectGarbage starts a collection in each process that a request means.
func (r *Recorder) CollectGarbage(request CollectionRequest) ([]Capture, error) {
	found, refusal, err := r.findManaged(request.PID)
	if err != nil || len(found) == 0 {
		return []Capture{refusal}, err
	}
	captures := make([]Capture, len(found))
	options := source.CaptureOptions{IgnoreHeadroom: request.IgnoreHeadroom}
	for i, m := range found {
		captures[i], err = r.startCapture(m, "", options, func(ctx context.Context, p *activeCapture) error {
			return p.perform(ctx, func() error { return m.capturer.CollectGarbage(ctx, m.proc, options) })
		})
		if err != nil {
			return nil, err
		}
	}
	return captures, nil
}

// resolve returns the one process that a request means and the path of its dump, or else the refusal.
func (r *Recorder) resolve(request HeapDumpRequest) (_ *managed, path string, refusal Capture, err error) {
	found, refusal, err := r.findManaged(request.PID)
	if err != nil || len(found) == 0 {
		return nil, "", refusal, err
	}
	if len(found) > 1 {
		labels := make([]string, len(found))
		for i := range found {
			labels[i] = found[i].proc.Label()
		}
		return nil, "", Capture{}, fmt.Errorf("%w: %s", ErrAmbiguous, strings.Join(labels, ", "))
	}
	if info, err := os.Stat(request.Path); err == nil && info.IsDir() {
		request.Path = unusedName(request.Path, found[0])
	}
	return &found[0], request.Path, Capture{}, nil
}

// EstimateHeapDump returns the cost of a request without entering the process. It is zero for
// one that DumpHeap would refuse.
func (r *Recorder) EstimateHeapDump(ctx context.Context, request HeapDumpRequest) (model.ProcessInfo, source.Cost) {
	if m, path, _, _ := r.resolve(request); m != nil {
		if estimator, ok := m.capturer.(source.Estimator); ok {
			if cost, err := estimator.Estimate(ctx, m.proc, path); err == nil && headroom.Check(m.proc.PID, cost, path) == nil {
				return m.proc, cost
			}
		}
	}
	return model.ProcessInfo{}, source.Cost{}
}

// DumpHeap starts writing a heap dump.
func (r *Recorder) DumpHeap(request HeapDumpRequest) (Capture, error) {
	m, path, refusal, err := r.resolve(request)
	if m == nil {
		return refusal, err
	}
	options := source.CaptureOptions{IgnoreHeadroom: request.IgnoreHeadroom}
	return r.startCapture(*m, path, options, func(ctx context.Context, p *activeCapture) (err error) {
		p.Bytes, err = writeHeap(path, m.capturer.HeapDumpExtension(), request.Replace, func(partial string) error {
			return p.perform(ctx, func() error { return m.capturer.DumpHeap(ctx, m.proc, partial, options) })
		})
		return err
	})
}

// Capture returns the request with an id; with wait, once it has ended.
func (r *Recorder) Capture(ctx context.Context, id int, wait bool) (Capture, error) {
	return r.captures.find(ctx, id, wait)
}

var unsafeInName = regexp.MustCompile(`\W+`)

func unusedName(dir string, m managed) string {
	stem := fmt.Sprintf("%s-%s-%d", unsafeInName.ReplaceAllString(program.ShortName(&m.proc), "_"), time.Now().Format("20060102-150405"), m.proc.PID)
	return unusedPath(filepath.Join(dir, stem), m.capturer.HeapDumpExtension())
}

func unusedPath(stem, extension string) string {
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("-", n) {
		path := stem + suffix + extension
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

// writeHeap lets a file appear under its name only once it is complete.
func writeHeap(path, extension string, replace bool, write func(partial string) error) (model.Amount, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return model.Amount{}, fmt.Errorf("%s is not a plain file; give -o another path", path)
	} else if err == nil && !replace {
		return model.Amount{}, fmt.Errorf("%s already exists; add --force to replace it", path)
	}
	dir := filepath.Dir(path)
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return model.Amount{}, fmt.Errorf("cannot write in %s: %w; give -o another path", dir, err)
	}
	partial := filepath.Join(dir, fmt.Sprintf(".memcensus-%d-%d%s", os.Getpid(), time.Now().UnixNano(), extension))
	defer helper.RemoveAfterDeath(partial)()
	defer func() { _ = os.Remove(partial) }()
	if err := write(partial); err != nil {
		return model.Amount{}, err
	}
	info, err := os.Stat(partial)
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return model.Amount{}, err
	}
	return model.Known(info.Size()), nil
}

// end gives a capture its outcome, and returns its span on the timeline.
func (c *Capture) end(ctx context.Context, now time.Duration, err error) model.Event {
	c.Status, c.End = CaptureSucceeded, now
	// The runtime's own gc events give the pauses; this span is the request.
	event := model.Event{Time: c.Start, Duration: c.End - c.Start, Proc: c.Proc.ID, Kind: model.EventSpan, Name: "requested " + c.kind()}
	event.Requested, event.Added, event.Kept = true, c.Added, c.Kept
	switch {
	case err != nil:
		if ctx.Err() != nil {
			err = errors.New("the recording ended first")
		}
		c.Status, c.Reason, c.IsRisky = CaptureFailed, err.Error(), errors.As(err, new(source.Risk))
		event.Name += " (failed)"
	case c.Path != "":
		event.Kind, event.Name, event.Private = model.EventHeapDump, c.Path, true
	default:
		event.Meaning = model.RequestedCollection
	}
	return event
}
