package recorder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/target/helper"
)

// AmbiguousError reports a request for one process that could mean several.
type AmbiguousError struct{ Candidates []string }

func (e AmbiguousError) Error() string {
	return "say which process is meant, with --pid: " + strings.Join(e.Candidates, ", ")
}

// HeapDumpRequest asks for one process's heap.
type HeapDumpRequest struct {
	// PID may be 0 if only one process has a heap to dump.
	PID int
	// OrAnother lets any process of the recording stand in, if PID has no heap to dump or only starts the program.
	OrAnother bool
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

// managed is a process whose heap a source can capture.
type managed struct {
	member
	heap     source.ManagedHeap
	capturer source.Capturer
}

// findManaged returns the process pid, or all if it is 0, as far as a source can
// capture them. If there are none, it returns the refusal.
func (r *Recorder) findManaged(pid int) (found []managed, refusal Capture, release func(), err error) {
	if err := r.checkMember(pid); err != nil {
		return nil, refusal, func() {}, err
	}
	members := r.acquireNow(pid)
	refusal = Capture{Status: CaptureNotProfiling, Reason: "no process of this recording is " + r.managedRuntimes()}
	for _, m := range members {
		if pid != 0 {
			refusal.Proc, refusal.Reason = m.Proc, "it is not "+r.managedRuntimes()+", as far as this user can see"
		}
		for capturer := range instancesOf[source.Capturer](m.process) {
			if heap, ok := capturer.ManagedHeap(); ok {
				found = append(found, managed{m, heap, capturer})
				break
			}
		}
	}
	return found, refusal, func() { r.release(members...) }, nil
}

// CollectGarbage starts a collection in each process that a request means.
func (r *Recorder) CollectGarbage(request CollectionRequest) ([]Capture, error) {
	found, refusal, release, err := r.findManaged(request.PID)
	defer release()
	if err != nil || len(found) == 0 {
		return []Capture{refusal}, err
	}
	captures := make([]Capture, len(found))
	options := source.CaptureOptions{IgnoreHeadroom: request.IgnoreHeadroom}
	for i, m := range found {
		captures[i], err = r.startCapture(m, "", options, func(ctx context.Context, p *activeCapture) error {
			return p.runGuarded(ctx, func() error { return m.capturer.CollectGarbage(ctx, options) })
		})
		if err != nil {
			return nil, err
		}
	}
	return captures, nil
}

// withHeapOf calls use with the one process that a request means and the path of its dump. If there
// is no such process, it returns the refusal.
func (r *Recorder) withHeapOf(request HeapDumpRequest, use func(m managed, path string) (Capture, error)) (Capture, error) {
	found, refusal, release, err := r.findManaged(request.PID)
	defer release()
	isRunner := func(m managed) bool { return program.IsTaskRunner(&m.Proc) }
	if err == nil && request.OrAnother && (len(found) == 0 || isRunner(found[0])) {
		if all, _, releaseAll, err := r.findManaged(0); err == nil {
			defer releaseAll()
			found = all
		}
	}
	if err != nil || len(found) == 0 {
		return refusal, err
	}
	if programs := slices.DeleteFunc(slices.Clone(found), isRunner); len(programs) > 0 {
		found = programs
	}
	if main := slices.IndexFunc(found, func(m managed) bool { return m.heap.IsMain }); main >= 0 {
		found = found[main : main+1]
	}
	if len(found) > 1 {
		var ambiguous AmbiguousError
		for _, m := range found {
			ambiguous.Candidates = append(ambiguous.Candidates, m.Proc.Label())
		}
		return Capture{}, ambiguous
	}
	if info, err := os.Stat(request.Path); err == nil && info.IsDir() {
		request.Path = unusedName(request.Path, found[0])
	}
	return use(found[0], request.Path)
}

// EstimateHeapDump returns the cost of a request without entering the process. It is zero for
// one that DumpHeap would refuse.
func (r *Recorder) EstimateHeapDump(ctx context.Context, request HeapDumpRequest) (model.ProcessInfo, headroom.Cost) {
	capture, _ := r.withHeapOf(request, func(m managed, path string) (c Capture, err error) {
		if estimator, ok := m.capturer.(source.Estimator); ok {
			if cost, err := estimator.Estimate(ctx, path); err == nil && r.guard.CheckHeadroom(m.Proc, cost, path) == nil {
				c.Proc, c.Cost = m.Proc, cost
			}
		}
		return c, nil
	})
	return capture.Proc, capture.Cost
}

// DumpHeap starts writing a heap dump.
func (r *Recorder) DumpHeap(request HeapDumpRequest) (Capture, error) {
	options := source.CaptureOptions{IgnoreHeadroom: request.IgnoreHeadroom}
	return r.withHeapOf(request, func(m managed, path string) (Capture, error) {
		return r.startCapture(m, path, options, func(ctx context.Context, p *activeCapture) (err error) {
			p.Bytes, err = writeHeap(path, m.heap.Extension, request.Replace, func(partial string) error {
				return p.runGuarded(ctx, func() error { return m.capturer.DumpHeap(ctx, partial, options) })
			})
			return err
		})
	})
}

// Minimize has some processes, or all if no pid is given, collect their garbage and return free
// memory, and then takes a detailed dump. It also returns why any collection failed.
func (r *Recorder) Minimize(ctx context.Context, pids ...int) (_ Result, failures []string, err error) {
	request := Request{Detail: model.Detailed, Minimize: true, minimizeOnly: pids}
	if len(pids) == 0 {
		pids = []int{0}
	}
	for _, pid := range pids {
		captures, _ := r.CollectGarbage(CollectionRequest{PID: pid}) // it may just have ended
		for _, capture := range captures {
			if capture.Status == CaptureRunning && capture.ID != 0 {
				capture, err = r.Capture(ctx, capture.ID, true)
				if err != nil {
					return Result{}, nil, err
				}
			}
			if capture.Status == CaptureFailed || capture.Status == CaptureInProgress {
				failures = append(failures, capture.Reason)
			}
		}
	}
	result, err := r.Dump(request)
	return result, failures, err
}

// Capture returns the request with an id; with wait, once it has ended.
func (r *Recorder) Capture(ctx context.Context, id int, wait bool) (Capture, error) {
	return r.captures.find(ctx, id, wait)
}

var unsafeInName = regexp.MustCompile(`\W+`)

func unusedName(dir string, m managed) string {
	name := unsafeInName.ReplaceAllString(program.ShortName(&m.Proc), "_")
	stem := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", name, time.Now().Format("20060102-150405"), m.Proc.PID))
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("-", n) {
		path := stem + suffix + m.heap.Extension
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
	probe, err := os.CreateTemp(dir, ".memcensus-")
	if err != nil {
		return model.Amount{}, fmt.Errorf("cannot write in %s: %w; give -o another path", dir, errors.Unwrap(err))
	}
	_, _ = probe.Close(), os.Remove(probe.Name())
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
	event := model.Event{
		Time: c.Start, Duration: c.End - c.Start, Proc: c.Proc.ID, Kind: model.EventSpan, Name: "requested " + c.kind(),
		Requested: true, Added: c.Added, Kept: c.Kept,
	}
	switch {
	case err != nil:
		if ctx.Err() != nil {
			err = errors.New("the recording ended first")
		}
		c.Status, c.Reason, c.IsRisky = CaptureFailed, err.Error(), errors.As(err, new(headroom.Risk))
		event.Name += " (failed)"
	case c.Path != "":
		event.Kind, event.Name, event.Private = model.EventHeapDump, c.Path, true
	default:
		event.Meaning = model.RequestedCollection
	}
	return event
}
