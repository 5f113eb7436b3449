package node

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	script "github.com/memcensus/memcensus/agents/node"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	agents "github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/agent/install"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// farewellTimeout is how long the last words of a process that has ended may take to read.
	farewellTimeout = 2 * time.Second
	// A last profile is a peak if it lies this part above all before it.
	peakMargin   = 8
	smallestPeak = 1 << 20
)

// Profiler has an agent in each Node process. It is safe for concurrent use.
type Profiler struct {
	// Source takes the captures that no agent can.
	Source
	host     source.Host
	script   string // its path
	token    string
	listener *agents.Listener

	mutex    sync.Mutex
	closed   bool
	tracking tracking // of the processes yet to come
	agents   map[int]*agent
	// departed holds the agents of processes that have ended, until Ended returns them.
	departed []*agent
	// causes says why a process could not be attached to.
	causes map[model.Image]string
	// unentered holds the processes that the shim has kept the agent from, until they end.
	unentered []source.HeapState
	highest   int64 // of any one process's profile
	peak      []source.HeapState
	attacher  *attacher // nil unless Attach was called
}

var _ interface {
	source.Source
	source.Launcher
	source.Attacher
	source.Profiler
} = (*Profiler)(nil)

// ProfilerFactory declares the profiler.
var ProfilerFactory = source.Factory{
	Name: sourceName, Rank: source.RuntimeAgent, Enabled: source.WithHeap,
	New: func(host source.Host, options source.Options) (source.Source, error) {
		return NewProfiler(host, *options.Heap)
	},
}

// profiled is a Node process that has an agent, or should have one.
type profiled struct {
	process
	profiler *Profiler
}

// Open implements source.Source. A program may embed Node, and so have an agent without being known as Node.
func (p *Profiler) Open(t target.Process) (source.Instance, bool) {
	return &profiled{process{t.Info()}, p}, true
}

// ManagedHeap implements source.Capturer.
func (p *profiled) ManagedHeap() (source.ManagedHeap, bool) {
	heap, _ := p.process.ManagedHeap()
	return heap, p.profiler.Manages(p.proc)
}

// Overhead implements source.Profiler.
func (*Profiler) Overhead() int64 { return 0 }

// NewProfiler starts listening for agents.
func NewProfiler(host source.Host, options source.HeapOptions) (*Profiler, error) {
	path, err := install.File(agentPrefix, ".cjs", []byte(script.Script))
	if err != nil {
		return nil, err
	}
	p := &Profiler{
		host: host, script: path, token: rand.Text(),
		tracking: tracking{on: !options.Paused, interval: options.IntervalOr(DefaultInterval)},
		agents:   map[int]*agent{}, causes: map[model.Image]string{},
	}
	p.listener, err = p.listen(install.SocketPath(filepath.Dir(path)))
	if err != nil {
		return nil, fmt.Errorf("listen for Node processes: %w", err)
	}
	return p, nil
}

func (p *Profiler) settingsFor(socket string, wanted tracking) string {
	text, _ := json.Marshal(settings{Socket: socket, Token: p.token, Interval: wanted.forV8(), Recorder: os.Getpid()})
	return string(text)
}

func (p *Profiler) add(a *agent) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if earlier := p.agents[a.proc.PID]; earlier != nil {
		p.depart(earlier)
	}
	if !p.closed {
		p.agents[a.proc.PID] = a
	}
	return !p.closed
}

func (p *Profiler) depart(a *agent) {
	delete(p.agents, a.proc.PID)
	p.departed = append(p.departed, a)
}

func (p *Profiler) find(proc model.ProcessInfo) *agent {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.findLocked(proc)
}

func (p *Profiler) findLocked(proc model.ProcessInfo) *agent {
	if a := p.agents[proc.PID]; a != nil && !proc.Forked && isSameProgram(a.proc.Image, proc.Image) {
		return a
	}
	return nil
}

// Exited implements source.ExitObserver.
func (p *Profiler) Exited(proc model.ProcessInfo) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.causes, proc.Image)
	if p.attacher != nil {
		delete(p.attacher.known, proc.ID)
	}
	// A program that called exec may be forgotten after the Node that followed it has spoken.
	if a := p.findLocked(proc); a != nil && (!proc.Exit.Exec || a.isDone()) {
		p.depart(a)
	}
}

// awaitDeparted returns once what the processes that have ended sent is read.
func (p *Profiler) awaitDeparted() {
	p.mutex.Lock()
	departed := slices.Clone(p.departed)
	p.mutex.Unlock()
	if len(departed) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	for _, a := range departed {
		select {
		case <-a.done:
		case <-ctx.Done():
			_ = a.conn.Close()
		}
	}
}

// Ended implements source.Profiler. One that was killed gives its latest profile.
func (p *Profiler) Ended() (states []source.HeapState) {
	p.awaitDeparted()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, a := range p.agents {
		if a.isDone() {
			if _, running := statOf(a.proc); !running {
				p.depart(a)
			}
		}
	}
	for _, a := range p.departed {
		if state := a.state(); state.Profiles != nil {
			states = append(states, state)
		}
	}
	p.departed = nil
	return append(states, p.takeEndedUnentered()...)
}

// noteExit makes a peak of a last profile that is above all that the dumps hold.
func (p *Profiler) noteExit(a *agent) {
	last := a.state()
	live := liveBytes(last.Profiles)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if live <= max(p.highest+p.highest/peakMargin, smallestPeak) {
		return
	}
	p.highest, p.peak = live, []source.HeapState{last}
	for _, pid := range slices.Sorted(maps.Keys(p.agents)) {
		if other := p.agents[pid]; other != a && !other.isDone() {
			p.peak = append(p.peak, other.state())
		}
	}
}

// PassedPeak implements source.Profiler. V8 shows its heap only when asked, so the
// only peaks between dumps that are known are those at an exit.
func (p *Profiler) PassedPeak(closing bool) []source.HeapState {
	if closing {
		p.awaitDeparted()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	peak := p.peak
	p.peak = nil
	return peak
}

// Close implements source.Source. Each agent leaves when it finds its socket closed.
func (p *Profiler) Close() error {
	p.stopAttaching()
	p.mutex.Lock()
	wasClosed, agents := p.closed, p.agents
	p.closed, p.agents = true, nil
	p.mutex.Unlock()
	if wasClosed {
		return nil
	}
	for _, a := range agents {
		p.dismissIfBusy(a)
		_ = a.conn.Close()
		<-a.done
	}
	return p.listener.Close()
}
