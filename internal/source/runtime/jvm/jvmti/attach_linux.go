package jvmti

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
)

const attachTimeout = 30 * time.Second

// knownJVM is a JVM that has an agent, or has had its one chance of getting it.
type knownJVM struct {
	proc    model.ProcessInfo
	failure atomic.Pointer[string]
	// lacksNMT is set once it is clear that Native Memory Tracking cannot be asked.
	lacksNMT atomic.Bool
}

func (k *knownJVM) problems() []model.Problem {
	if failure := k.failure.Load(); failure != nil {
		return notProfiled(*failure)
	}
	return nil
}

func notProfiled(cause string) []model.Problem {
	return []model.Problem{problem("its Java heap is not profiled: " + cause)}
}

// Attach implements source.Attacher.
func (s *Source) Attach(ctx context.Context, procs []model.ProcessInfo) error {
	var failures []error
	entered := false
	for _, proc := range procs {
		if !hotspot.RunsJVM(proc) || ctx.Err() != nil {
			continue
		}
		if err := s.attach(ctx, s.meet(proc, true)); err != nil {
			failures = append(failures, fmt.Errorf("cannot load the Java agent into %s: %w", proc.Label(), err))
		} else {
			entered = true
		}
	}
	switch {
	case entered:
		return nil
	case len(failures) == 0:
		return source.ErrNothingToEnter
	}
	return failures[0]
}

// Notice implements source.Attacher. A new process has loaded no JVM yet, so it is
// left to the next dump.
func (s *Source) Notice(model.ProcessInfo) {}

// meet returns the record of a JVM. One that is new is attached to in the background,
// unless that is taken care of.
func (s *Source) meet(proc model.ProcessInfo, isTakenCareOf bool) *knownJVM {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	known := s.jvms[proc.ID]
	if known == nil {
		known = &knownJVM{proc: proc}
		s.jvms[proc.ID] = known
		if !isTakenCareOf && s.ctx.Err() == nil {
			s.attaching.Go(func() { _ = s.attach(s.ctx, known) }) // the next dump gives the cause
		}
	}
	return known
}

func (s *Source) attach(ctx context.Context, known *knownJVM) error {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	err := s.load(ctx, known.proc)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it did not load the agent in time; it may be frozen, or in a long collection")
	}
	if err == nil || s.find(known.proc) != nil {
		return nil
	}
	if failure := err.Error(); !errors.Is(err, hotspot.ErrGone) {
		known.failure.Store(&failure)
	}
	return err
}

// load puts the socket, and if need be the library, in the JVM's own /tmp for as long
// as loading takes. So it works across mount and network namespaces.
func (s *Source) load(ctx context.Context, proc model.ProcessInfo) error {
	target, err := hotspot.Open(proc)
	if err != nil {
		return err
	}
	defer target.Close()
	library := s.path
	if !target.Sees(library) {
		// Always the same name, by which the loader knows a library that it already has.
		var ours string
		ours, library = target.InTmp(filepath.Base(s.path))
		if err := target.Create(ours, s.library); err != nil {
			return fmt.Errorf("the agent cannot be put in its /tmp: %w", err)
		}
		defer target.Remove(ours)
	}
	ours, socket := target.InTmp(".memcensus-" + rand.Text())
	listener, err := s.listen(ours, target.User, true)
	if err != nil {
		return err
	}
	defer listener.Close()

	output, err := target.Run(ctx, "load", library, "true", s.token+","+socket)
	if err != nil {
		return explainRefusal(err)
	}
	switch strings.TrimPrefix(strings.TrimSpace(output), "return code: ") {
	case "0":
		return nil
	case "1":
		return errors.New("another memcensus is profiling it; stop that one first")
	case "2":
		return errors.New("the agent could not reach the recorder through a socket in /tmp")
	case "3":
		return errors.New("this JVM lacks the parts of JVMTI that the agent needs")
	}
	return explainRefusal(hotspot.Refusal(output))
}

func explainRefusal(err error) error {
	if errors.Is(err, hotspot.ErrDisabled) {
		return fmt.Errorf("%w, or with 'memcensus run --heap'", err)
	}
	if strings.Contains(err.Error(), "EnableDynamicAgentLoading") {
		return errors.New("it refuses agents while it runs; start it with -XX:+EnableDynamicAgentLoading, or with 'memcensus run --heap'")
	}
	return err
}
