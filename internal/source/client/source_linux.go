package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// Source reports what the clients among the target's processes say.
type Source struct {
	host    source.Host
	readers sync.WaitGroup

	mu          sync.Mutex
	connections map[int]*connection // by pid; those that are open
	listener    *listener           // nil until Prepare needs it
	closed      bool
}

var (
	_ source.ExitObserver = (*Source)(nil)
	_ source.Minimizer    = (*process)(nil)
	_ source.Launcher     = (*Source)(nil)
)

// process is what is remembered about one program between dumps. Only the call
// that is asking it touches it.
type process struct {
	source *Source
	// searchedAt is its Activity when it last turned out not to be a client.
	searchedAt  uint64
	searched    bool
	connection  *connection
	processType string
	violations  int // in a row
	lastFault   error
	health      providerHealth
	stacks      stackTable
}

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Rank: source.Program,
	New: func(host source.Host, _ source.Options) (source.Source, error) { return New(host), nil },
}

// New returns a source that sends its clients' events to host. It opens nothing
// until it is used.
func New(host source.Host) *Source { return &Source{host: host, connections: map[int]*connection{}} }

// Open implements source.Source. Any process may become a client later.
func (s *Source) Open(target.Process) (source.Instance, bool) { return &process{source: s}, true }

// Close implements source.Instance. The connection belongs to the source, since it may outlast an exec.
func (*process) Close() {}

// Collect implements source.Instance.
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	var problems problems
	var report model.Report
	var blocks []source.NamedBlocks
	if c := p.source.connect(p, subject, &problems); c != nil {
		options := fmt.Sprintf("detail=%s timeout=%d", request.Detail, providerTimeout(ctx, request))
		if request.Anonymize {
			options += " anonymize=1"
		}
		if request.NameBlocks {
			options += " blocks=1"
		}
		a, complete := p.ask(ctx, "dump", options+p.health.skipOptions(), &problems)
		good := p.health.review(a, complete, request.Anonymize, &problems)
		partial := !complete || len(good) < len(a.sections)
		report.Heaps = resolveHeaps(good, partial, &problems)
		report.Nodes, report.Edges = buildGraph(good, partial, &problems)
		if request.Detail == model.Detailed {
			blocks = namedBlocks(good)
			report.Profiles = resolveProfiles(good, &p.stacks, &problems)
		}
		processType, dropped := c.takeStatus()
		p.processType = cmp.Or(processType, p.processType)
		if dropped > 0 {
			problems.addf("%d events were dropped because they came too fast; emit fewer marks and spans", dropped)
		}
	}
	report.Problems = problems.all()
	result := source.Result{Report: report, Type: p.processType, Blocks: blocks}
	noteCoverage(&result)
	return result
}

// noteCoverage keeps other sources from repeating what a client has said about a declared heap.
func noteCoverage(result *source.Result) {
	for _, profile := range result.Profiles {
		result.Cover(profile.Heap, source.Stacks)
	}
	for i := range result.Nodes {
		node := &result.Nodes[i]
		switch heap := cmp.Or(result.Heaps.Of(node.Path).Name, wellknown.Heaps.Of(node.Path).Name); {
		case node.Path == model.MallocLive:
			result.Cover(heap, source.Sizes)
		case model.Under(node.Path, model.MallocLive):
			result.Cover(heap, source.Parts)
		case heap != "" && heap != model.CategoryMalloc && node.Size.IsKnown():
			result.Cover(heap, source.Sizes)
		}
	}
	// The Go SDK sends its collections, also when it fails to answer.
	if len(result.Problems) > 0 || result.Covers.Has(wellknown.Go, source.Sizes) {
		result.Cover(wellknown.Go, source.Collections)
	}
}

// Minimize implements source.Minimizer.
func (p *process) Minimize(ctx context.Context, subject source.Subject, request source.Request) []model.Problem {
	var problems problems
	if p.source.connect(p, subject, &problems) != nil {
		a, _ := p.ask(ctx, "minimize", fmt.Sprintf("timeout=%d", providerTimeout(ctx, request)), &problems)
		for _, hook := range a.sections {
			if cause := hook.cause(request.Anonymize); cause != "" {
				problems.addf("hook %q %s", hook.provider, cause)
			}
		}
	}
	list := problems.all()
	for i := range list {
		list[i].Text = "while minimizing: " + list[i].Text
	}
	return list
}

const (
	defaultProviderTimeout = time.Minute
	// providersPercent is the providers' part of the time that is left for the whole process. In the
	// remainder the client can say which one is stuck.
	providersPercent = 80
)

// providerTimeout returns the milliseconds that each provider may take.
func providerTimeout(ctx context.Context, request source.Request) int64 {
	timeout := request.ProviderTimeout
	if timeout <= 0 {
		timeout = defaultProviderTimeout
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/100*providersPercent)
	}
	return max(1, timeout.Milliseconds())
}

// connect returns the process's connection, or nil if it is not to be asked.
func (s *Source) connect(p *process, subject source.Subject, problems *problems) *connection {
	if c := p.connection; c != nil {
		if !c.hasEnded() {
			return c
		}
		p.connection = nil
		if isFault(c.cause) {
			p.noteFault(c.cause, problems)
			return nil
		}
	}
	if p.violations >= maxFailures {
		problems.addf("the process is no longer asked, because it broke the protocol %d times in a row; the last time: %v",
			maxFailures, p.lastFault)
		return nil
	}
	pid := subject.Proc.PID
	p.connection = s.connectionOf(pid)
	if p.connection != nil || p.searched && p.searchedAt == subject.Activity {
		return p.connection
	}
	socket, err := discover(pid)
	p.searched, p.searchedAt = errors.Is(err, errNoClient), subject.Activity
	if err == nil {
		p.connection = s.adoptUnlessDialed(socket, pid)
	} else if !p.searched {
		problems.addf("%v", err)
	}
	return p.connection
}

// ask also reports whether the answer is complete, and if not adds the reason.
func (p *process) ask(ctx context.Context, verb, options string, problems *problems) (*answer, bool) {
	a, err := p.connection.ask(ctx, verb, options)
	switch {
	case err == nil:
		p.violations = 0
	case isFault(err):
		p.connection = nil
		p.noteFault(err, problems)
	case a.open != nil:
		problems.addf("%v (provider %q had not finished)", err, a.open.provider)
	default:
		problems.addf("%v", err)
	}
	return a, err == nil
}

func (p *process) noteFault(fault error, problems *problems) {
	if errors.As(fault, new(refusal)) {
		problems.addf("the process cannot be asked: %v", fault)
		return
	}
	p.violations++
	p.lastFault = fault
	problems.addf("the process broke the protocol: %v; see docs/protocol.md", fault)
}

func (s *Source) connectionOf(pid int) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.connections[pid]; c != nil && !c.hasEnded() {
		return c
	}
	return nil
}

// adoptUnlessDialed keeps a client from being connected twice, which would
// double its events. It dials before it listens, so any call has been made.
func (s *Source) adoptUnlessDialed(socket, pid int) *connection {
	s.mu.Lock()
	l := s.listener
	s.mu.Unlock()
	if l != nil {
		l.flush()
	}
	if dialed := s.connectionOf(pid); dialed != nil {
		unix.Close(socket)
		return dialed
	}
	return s.adopt(socket, pid)
}

// adopt starts to read a socket, in place of any other from the same process.
func (s *Source) adopt(socket, pid int) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		unix.Close(socket)
		return nil
	}
	if earlier := s.connections[pid]; earlier != nil {
		earlier.drain()
	}
	c := &connection{pid: pid, socket: os.NewFile(uintptr(socket), sourceName), ended: make(chan struct{})}
	c.timeline = timeline{host: s.host, pid: pid}
	s.connections[pid] = c
	s.readers.Go(func() {
		c.read()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.connections[pid] == c {
			delete(s.connections, pid)
		}
	})
	return c
}

// Prepare implements source.Launcher.
func (s *Source) Prepare(command *source.Command) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil && !s.closed {
		// Without it, clients are still found at each dump.
		s.listener, _ = listen(func(socket, pid int) { s.adopt(socket, pid) })
	}
	if s.listener != nil {
		command.Env = s.listener.announce(command.Env)
	}
	return nil
}

// Exited implements source.ExitObserver. Events that the process sent before its end
// may reach the host after it has returned.
func (s *Source) Exited(proc model.ProcessInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Exec closes the old program's socket, and an open one is the new program's.
	// After an exit, a child may have inherited the socket and keep it open.
	if c := s.connections[proc.PID]; c != nil && (proc.Exit == nil || !proc.Exit.Exec) {
		c.drain()
	}
}

// Close implements source.Source.
func (s *Source) Close() error {
	s.mu.Lock()
	l := s.listener
	s.listener = nil
	s.mu.Unlock()
	if l != nil {
		l.close()
	}

	s.mu.Lock()
	s.closed = true
	for _, c := range s.connections {
		c.drain()
	}
	s.mu.Unlock()
	s.readers.Wait()
	return nil
}
