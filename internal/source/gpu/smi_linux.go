package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/helper"
)

const (
	smiTimeout     = 20 * time.Second
	maxOutputBytes = 4 << 20
	// The pause after a run is a multiple of the time that it took, within these limits.
	pauseFactor   = 100
	shortestPause = 2 * time.Second
	longestPause  = time.Minute
	// firstWait is how long a scheduled dump waits, while there is no answer at all.
	firstWait = 200 * time.Millisecond
)

// smi runs nvidia-smi once for all processes. A scheduled dump gets the last answer,
// and does not wait for the next.
type smi struct {
	path string
	// ctx ends when the source is closed.
	ctx context.Context //nolint:containedctx // a run outlives the dump that starts it

	mutex   sync.Mutex
	running *run // nil between runs
	last    *run
	backoff pace.Backoff
}

type run struct {
	generation uint64
	began      time.Time
	done       chan struct{}
	listing    listing
	err        error
}

var errNoAnswerYet = errors.New("nvidia-smi has not answered yet")

func (s *smi) memoryOf(ctx context.Context, pid int, request source.Request) ([]model.DeviceMemory, error) {
	for {
		wait, fresh := s.startIfDue(request)
		if wait == nil {
			break
		}
		// The limit counts from the start of the run, so all processes together wait only once.
		limit := wait.began.Add(firstWait)
		if request.Explicit {
			limit = wait.began.Add(smiTimeout)
		}
		select {
		case <-wait.done:
			if !fresh {
				continue
			}
		case <-time.After(time.Until(limit)):
		case <-ctx.Done():
		}
		break
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.last == nil {
		return nil, errNoAnswerYet
	}
	return s.last.listing[pid], s.last.err
}

// startIfDue returns the run to wait for, if any, and whether its answer will do.
func (s *smi) startIfDue(request source.Request) (wait *run, fresh bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	needed := s.last == nil || request.Explicit && s.last.generation != request.Generation
	if s.running == nil && (needed || s.backoff.Due()) {
		s.running = &run{generation: request.Generation, began: time.Now(), done: make(chan struct{})}
		go s.complete(s.running)
	}
	if !needed {
		return nil, false
	}
	return s.running, !request.Explicit || s.running.generation == request.Generation
}

func (s *smi) complete(r *run) {
	r.listing, r.err = s.ask()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.running, s.last = nil, r
	s.backoff.Pause(time.Since(r.began))
	close(r.done)
}

// forget keeps a reused pid from getting the memory of the process before.
func (s *smi) forget(pid int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.last != nil {
		delete(s.last.listing, pid)
	}
}

func (s *smi) ask() (listing, error) {
	ctx, cancel := context.WithTimeout(s.ctx, smiTimeout)
	defer cancel()
	var reason string
	for _, q := range queries {
		text, err := output(ctx, s.path, q.arguments)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("nvidia-smi gave no answer in %v", smiTimeout)
		}
		if l := q.parse(text); err == nil && l != nil {
			return l, nil
		}
		firstLine, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
		if err != nil {
			firstLine = cmp.Or(firstLine, err.Error())
		}
		reason = cmp.Or(reason, firstLine)
	}
	return nil, fmt.Errorf("nvidia-smi failed: %.200s", reason)
}

func output(ctx context.Context, path string, arguments []string) (string, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer reader.Close()
	command := exec.CommandContext(ctx, path, arguments...)
	command.Stdout, command.Stderr = writer, writer
	// In a group of its own, it is spared the signals that are meant for the target.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// Pdeathsig is sent when the thread ends that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	done, err := helper.Start(command)
	if _ = writer.Close(); err != nil {
		return "", err
	}
	defer done()
	defer context.AfterFunc(ctx, func() { _ = reader.Close() })()
	text, err := io.ReadAll(io.LimitReader(reader, maxOutputBytes))
	if len(text) == maxOutputBytes {
		_ = command.Process.Kill()
		text, err = nil, fmt.Errorf("its output passed the limit of %d MiB", maxOutputBytes>>20)
	}
	if waitErr := command.Wait(); err == nil && !errors.Is(waitErr, syscall.ECHILD) {
		err = waitErr
	}
	return string(text), err
}
