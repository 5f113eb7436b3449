package jvmti

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	agent "github.com/memcensus/memcensus/agents/jvmti"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	agents "github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/agent/install"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// DefaultInterval is HotSpot's own mean number of bytes between two samples.
const DefaultInterval = 512 << 10

const (
	sourceName  = "jvmti"
	agentPrefix = "memcensus-jvmti-"
	// scheduledTimeout is how long a dump that nobody asked for waits for the agent.
	scheduledTimeout = 200 * time.Millisecond
)

// Source is the collector. It is safe for concurrent use.
type Source struct {
	host     source.Host
	library  []byte
	path     string // of the installed library
	token    string
	listener *agents.Listener
	resolver *symbol.Resolver
	// ctx ends with the source, and attaching counts the attempts under way.
	ctx       context.Context
	cancel    context.CancelFunc
	attaching sync.WaitGroup
	// isLaunching is set once a command has been given the Environ.
	isLaunching atomic.Bool

	mutex    sync.Mutex
	sessions []*session // until Ended has returned them
	jvms     map[model.ProcessID]*knownJVM
	mode     mode // of JVMs to come
}

var _ interface {
	source.Source
	source.Launcher
	source.Attacher
	source.Profiler
} = (*Source)(nil)

// New starts a collector. It profiles the JVMs that get its Environ, and attaches to
// any other that it is asked about.
func New(host source.Host, options source.HeapOptions) (source.Source, error) {
	s := &Source{
		host: host, library: agent.Library(runtime.GOARCH), token: rand.Text()[:16],
		jvms: map[model.ProcessID]*knownJVM{}, mode: mode{options.IntervalOr(DefaultInterval), options.Paused},
	}
	if s.library == nil {
		return nil, fmt.Errorf("there is no Java agent for %s yet: run without --heap", runtime.GOARCH)
	}
	var err error
	s.path, err = install.File(agentPrefix, ".so", s.library)
	if err != nil {
		return nil, err
	}
	s.resolver = symbol.NewResolver(options.DebugDirs)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.listener, err = s.listen(install.SocketPath(filepath.Dir(s.path)), untrusted.User{}, false)
	if err != nil {
		return nil, errors.Join(err, s.resolver.Close())
	}
	return s, nil
}

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Rank: source.RuntimeAgent, Enabled: source.WithHeap,
	New: func(host source.Host, options source.Options) (source.Source, error) { return New(host, *options.Heap) },
}

type process struct {
	source   *Source
	proc     model.ProcessInfo
	detector hotspot.Detector
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return &process{source: s, proc: p.Info()}, true
}

// Close implements source.Instance.
func (p *process) Close() { p.source.Exited(p.proc) }

// Overhead implements source.Profiler.
func (*Source) Overhead() int64 { return 0 }

// add gives a new session its first command, unless the source is closed.
func (s *Source) add(n *session) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.sessions = append(s.sessions, n)
	n.send(func(m *mode) { *m = s.mode })
	return true
}

func (s *Source) find(proc model.ProcessInfo) *session {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, n := range slices.Backward(s.sessions) {
		if n.proc.PID == proc.PID && (n.proc.StartStack == proc.StartStack || n.proc.StartStack == 0 || proc.StartStack == 0) {
			return n
		}
	}
	return nil
}

// Collect implements source.Instance.
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) (answer source.Result) {
	defer func() {
		if slices.ContainsFunc(answer.Nodes, func(n model.Node) bool { return n.Path == jvm.AgentPath }) {
			answer.Cover(wellknown.Java, source.Collections)
		}
	}()
	s := p.source
	n := s.find(subject.Proc)
	if n == nil && !p.detector.IsJVM(subject.Proc, subject.Sample) {
		return answer
	}
	if n == nil {
		if yes, problems := s.mayAttach(subject); !yes {
			return source.Result{Report: model.Report{Problems: problems}}
		}
	}
	known := s.meet(subject.Proc, n != nil)
	if n == nil {
		answer.Problems = known.problems()
		return answer
	}
	if request.Detail < model.Detailed {
		answer.Report, _ = n.report(request.Detail, false)
		return answer
	}
	timeout := scheduledTimeout
	if request.Explicit {
		timeout = answerTimeout
	}
	isCurrent := n.catchUp(ctx, timeout)
	report, snapshot := n.report(request.Detail, request.Explicit)
	answer.Report = report
	if !isCurrent && request.Explicit {
		answer.Problems = append(answer.Problems, problem("it is stopped or busy, so its Java profile may lack the last moments"))
	}

	// Names that come too late are kept for the next dump.
	named := make(chan []model.Profile, 1)
	go func() { named <- snapshot.Profiles() }()
	select {
	case answer.Profiles = <-named:
	case <-ctx.Done():
		answer.Problems = append(answer.Problems, problem("its symbols were still being read; a later dump has its Java profile"))
	}
	if isCurrent {
		answer.Nodes = append(answer.Nodes, known.nativeMemory(ctx, timeout)...)
	}
	return answer
}

// Exited implements source.ExitObserver.
func (s *Source) Exited(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.jvms, proc.ID)
}

// Ended implements source.Profiler.
func (s *Source) Ended() (states []source.HeapState) {
	s.mutex.Lock()
	var over []*session
	s.sessions = slices.DeleteFunc(s.sessions, func(n *session) bool {
		isOver := n.isOver()
		if isOver {
			over = append(over, n)
		}
		return isOver
	})
	s.mutex.Unlock()
	for _, n := range over {
		report, snapshot := n.report(model.Detailed, true)
		states = append(states, source.HeapState{Proc: n.proc, Profiles: snapshot.Profiles(), Problems: report.Problems})
	}
	return states
}

// PassedPeak implements source.Profiler. A Java heap's peak is only the moment before
// a collection, which says nothing.
func (s *Source) PassedPeak(bool) []source.HeapState { return nil }

// Close implements source.Source. The agents of JVMs that live on fall idle.
func (s *Source) Close() error {
	s.mutex.Lock()
	if s.ctx.Err() != nil {
		s.mutex.Unlock()
		return nil //nolint:nilerr // it is closed already
	}
	s.cancel()
	sessions := s.sessions
	s.sessions = nil
	s.mutex.Unlock()
	s.attaching.Wait()
	for _, n := range sessions {
		_ = n.connection.Close()
		<-n.done
	}
	return errors.Join(s.listener.Close(), s.resolver.Close())
}
