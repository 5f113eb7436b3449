package node

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	script "github.com/memcensus/memcensus/agents/node"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const maxHelloBytes = 1 << 10

// ProfilerFactory declares the profiler.
var ProfilerFactory = source.Factory{
	Name: sourceName, Rank: source.RuntimeAgent, Enabled: source.WithHeap,
	// Short processes are left alone, since Node tells standard error of each attach.
	AttachDelay: time.Second,
	New: func(host source.Host, options source.Options) (source.Source, error) {
		return newProfiler(host, agent.TrackingOf(*options.Heap, DefaultInterval), options.Command != nil)
	},
}

// profiler has an agent in each Node process. After tracking has stopped, a profile stays as it was then.
type profiler struct {
	*agent.Sessions[*session]
	host     source.Host
	script   string // the path of the installed agent
	token    string
	listener *agent.Listener
	// isLaunching is true under `run`. The heap shim then loads the agent, and the inspector is
	// not used on its behalf, since that prints a line.
	isLaunching bool

	mutex   sync.Mutex
	highest int64 // of any one process's profile
	peak    []source.HeapState
}

var _ interface {
	source.Launcher
	source.Profiler
	source.ExitObserver
} = (*profiler)(nil)

func newProfiler(host source.Host, tracking agent.Tracking, isLaunching bool) (*profiler, error) {
	path, err := agent.Install(agentPrefix, ".cjs", []byte(script.Script))
	if err != nil {
		return nil, err
	}
	p := &profiler{
		Sessions: agent.NewSessions[*session](tracking),
		host:     host, script: path, token: rand.Text(), isLaunching: isLaunching,
	}
	p.listener, err = agent.Listen(agent.SocketPath(path), untrusted.User{}, handshake(p.token, p.admit))
	if err != nil {
		return nil, fmt.Errorf("listen for Node processes: %w", err)
	}
	return p, nil
}

// profiled is a process that has an agent, or should have one.
type profiled struct {
	process
	handle   *agent.Handle[*session]
	profiler *profiler
}

// Open implements source.Source. A program may embed Node, and so have an agent without being known as Node.
func (p *profiler) Open(t target.Process) (source.Instance, bool) {
	return &profiled{process{t}, p.Handle(t.Info()), p}, true
}

// Close implements source.Instance.
func (p *profiled) Close() { p.handle.Close() }

// hello is the first message from a process, and the reader of what follows it.
type hello struct {
	message
	rest io.Reader
}

func handshake(token string, accept func(*agent.Conn, hello)) agent.Handshake[hello] {
	read := func(conn io.Reader) (hello, string, error) {
		input := bufio.NewReaderSize(conn, maxHelloBytes)
		line, _ := input.ReadSlice('\n')
		first := hello{rest: input}
		if json.Unmarshal(line, &first.message) != nil || first.Kind != kindHello {
			return first, "", errors.New("it did not say hello")
		}
		return first, first.Token, nil
	}
	return agent.Handshake[hello]{Token: token, Read: read, PID: func(h hello) int { return h.PID }, Accept: accept}
}

// admit starts the session of an agent, or of the heap shim that has kept the agent out.
func (p *profiler) admit(conn *agent.Conn, first hello) {
	proc, _ := conn.Identify(p.host.Start()) // it may have ended already
	proc.Name = cmp.Or(proc.Name, sourceName)
	s := newSession(p.host, agent.NewLink(proc, conn))
	s.CannotTrack, s.interval, s.obstacle = first.SamplerTaken, first.Interval, p.explainObstacle(first.Obstacle)
	switch {
	case !p.Add(s):
	case s.obstacle != "":
		s.Finish()
	default:
		go s.read(first.rest, func() { p.noteExit(s) })
		// The agent has the settings with which the recording began.
		_ = s.Retrack(context.Background())
	}
}

// noteExit makes a peak of a last profile that is above all that the dumps hold.
func (p *profiler) noteExit(s *session) {
	last := s.state()
	live := liveBytes(last.Profiles)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !agent.IsNewPeak(live, p.highest) {
		return
	}
	p.highest, p.peak = live, []source.HeapState{last}
	for _, other := range p.Running() {
		if other != s && !other.IsDone() {
			p.peak = append(p.peak, other.state())
		}
	}
}

// PassedPeak implements source.Profiler. V8 shows its heap only when asked, so the
// only peaks between dumps that are known are those at an exit.
func (p *profiler) PassedPeak(closing bool) []source.HeapState {
	if closing {
		p.AwaitDeparted()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	peak := p.peak
	p.peak = nil
	return peak
}

// Close implements source.Source. Each agent leaves when it finds its socket closed.
func (p *profiler) Close() error {
	err := p.listener.Close()
	if !p.isLaunching {
		for _, s := range p.Running() {
			s.dismissIfBusy()
		}
	}
	p.HangUp()
	return err
}
