package jvmti

import (
	"errors"
	"fmt"
	"io"
	"runtime"

	embedded "github.com/memcensus/memcensus/agents/jvmti"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti/tracker"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// DefaultInterval is HotSpot's own mean number of bytes between two samples.
const DefaultInterval = 512 << 10

const (
	sourceName  = "jvmti"
	agentPrefix = "memcensus-jvmti-"
)

// Factory declares the source. It has no AttachDelay: a new process may load a JVM at any time, so
// it is attached to once a dump has found one in it.
var Factory = source.Factory{Name: sourceName, Rank: source.RuntimeAgent, Enabled: source.WithHeap, New: newProfiler}

// profiler has an agent in each JVM. While tracking is off, the objects and references that were
// recorded are still followed to their end.
type profiler struct {
	*agent.Sessions[*session]
	host     source.Host
	library  []byte
	path     string // of the installed library
	token    string
	listener *agent.Listener
	resolver *symbol.Resolver
	// isLaunching is true under `run`, where the heap shim loads the agent as a JVM starts.
	isLaunching bool
}

var _ interface {
	source.Launcher
	source.Profiler
	source.ExitObserver
} = (*profiler)(nil)

func newProfiler(host source.Host, options source.Options) (source.Source, error) {
	library := embedded.Library(runtime.GOARCH)
	if library == nil {
		return nil, fmt.Errorf("there is no Java agent for %s yet: run without --heap", runtime.GOARCH)
	}
	path, err := agent.Install(agentPrefix, ".so", library)
	if err != nil {
		return nil, err
	}
	p := &profiler{
		Sessions: agent.NewSessions[*session](agent.TrackingOf(*options.Heap, DefaultInterval)),
		host:     host, library: library, path: path, token: agent.RandomName(),
		resolver:    symbol.NewResolver(options.Heap.DebugDirs).WithServers(options.Heap.Servers),
		isLaunching: options.Command != nil,
	}
	p.listener, err = agent.Listen(agent.SocketPath(path), untrusted.User{}, p.handshake(false))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make a socket for the Java agent: %w", err), p.resolver.Close())
	}
	return p, nil
}

// handshake admits agents, and reads each one's records until it is gone. isAttached says that
// their JVMs were already running.
func (p *profiler) handshake(isAttached bool) agent.Handshake[tracker.Reader] {
	return agent.Handshake[tracker.Reader]{
		Token: p.token,
		Read: func(input io.Reader) (tracker.Reader, string, error) {
			records := tracker.NewReader(input)
			token, err := records.Token()
			return records, token, err
		},
		PID: func(records tracker.Reader) int { return records.PID },
		Accept: func(conn *agent.Conn, records tracker.Reader) {
			// The agent waits for the first command, so the process is still there.
			proc, err := conn.Identify(p.host.Start())
			if err != nil {
				_ = conn.Close()
				return
			}
			s := p.newSession(agent.NewLink(proc, conn), untrusted.UserOfPeer(conn.Peer), isAttached)
			if p.Add(s) {
				s.send()
				s.read(records)
			}
		},
	}
}

// Open implements source.Source. Any process may load a JVM later.
func (p *profiler) Open(t target.Process) (source.Instance, bool) {
	return &instance{Handle: p.Handle(t.Info()), profiler: p, target: t}, true
}

// PassedPeak implements source.Profiler. A Java heap peaks just before each collection, which says
// nothing about the program.
func (*profiler) PassedPeak(bool) []source.HeapState { return nil }

// Close implements source.Source. The agents of JVMs that live on fall idle.
func (p *profiler) Close() error {
	p.HangUp()
	return errors.Join(p.listener.Close(), p.resolver.Close())
}
