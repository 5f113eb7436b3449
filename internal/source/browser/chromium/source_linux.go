package chromium

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// A browser without a port is looked at again after a part of its age, up to a limit.
const (
	retriesPerAge = 4
	longestRetry  = time.Minute
)

// Source asks each Chromium in the target for a memory dump.
type Source struct {
	host source.Host
	// pipe leads to the browser that we started. pipeFile is its other end, if the
	// browser has to be recognised by that, and otherwise pipePID is the browser's.
	pipe     *devtools.Conn
	pipeFile os.FileInfo
	pipePID  int

	mutex sync.Mutex
	// running has the open instances by pid, since a dump may have only one of a browser's processes.
	running map[int]*process
	endings []ending
}

// Factory declares the source. A browser's tracing service starts with our first trace.
var Factory = source.Factory{
	Name: Name, Rank: source.Browser, Enabled: source.WithBrowser, IsHelper: isTracingService,
	New: func(host source.Host, _ source.Options) (source.Source, error) { return newSource(host), nil },
}

// Connected declares a source that talks to the browser process pid over a connection that exists.
func Connected(conn *devtools.Conn, pid int) source.Factory {
	factory := Factory
	factory.Enabled = nil
	factory.New = func(host source.Host, _ source.Options) (source.Source, error) {
		s := newSource(host)
		s.pipe, s.pipePID = conn, pid
		return s, nil
	}
	return factory
}

func newSource(host source.Host) *Source {
	return &Source{host: host, running: map[int]*process{}}
}

// process is the source.Instance of any process, since one may yet turn out to be a browser's.
type process struct {
	source.BrowserProcess
	source *Source
	target target.Process

	// The Source's mutex guards these. proc is as of the last dump, and browser is nil unless the
	// process is the parent of a browser's other processes.
	proc    model.ProcessInfo
	browser *browser
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return &process{source: s, target: p, proc: p.Info()}, true
}

// connect returns why the browser cannot be asked, if it cannot.
func (s *Source) connect(ctx context.Context, b *browser, insist bool) error {
	if b.isConnected() {
		return nil
	}
	if !insist && time.Now().Before(b.nextTry) {
		return b.unreachable
	}
	conn, err := s.pipe, error(nil)
	if !s.holdsPipe(b.proc.PID) {
		conn, err = b.dial(ctx)
	}
	// One that has only just started may yet open its port.
	age := time.Since(s.host.Start()) - b.proc.Start
	s.mutex.Lock()
	b.conn, b.unreachable, b.nextTry = conn, err, time.Now().Add(min(age/retriesPerAge, longestRetry))
	s.mutex.Unlock()
	if b.isConnected() {
		s.watchCrashes(ctx, b)
	}
	return err
}

func (s *Source) holdsPipe(pid int) bool {
	if s.pipeFile == nil {
		return pid == s.pipePID
	}
	input, err := os.Stat(procfs.Path(pid, "fd/3"))
	return err == nil && os.SameFile(input, s.pipeFile)
}

// MinimizeGroup implements source.GroupSource. A dump is the one request that makes
// every heap of every process collect its garbage. A failure shows in the next.
func (s *Source) MinimizeGroup(ctx context.Context, members []source.Member, request source.Request) {
	groups, _ := s.groups(members)
	var asking sync.WaitGroup
	for _, g := range groups {
		asking.Go(func() {
			if g.isDue(request) && s.connect(ctx, g.browser, request.Explicit) == nil {
				_, _ = g.dump(ctx, model.Background, true)
				g.minimizedIn = request.Generation
			}
		})
	}
	asking.Wait()
}

// CollectGroup implements source.GroupSource.
func (s *Source) CollectGroup(ctx context.Context, members []source.Member, request source.Request) {
	groups, orphans := s.groups(members)
	results := map[model.ProcessID]source.Result{}
	// While a browser ends, its children are orphans for a moment.
	for _, orphan := range orphans {
		if request.Explicit && len(groups) == 0 {
			results[orphan.Proc.ID] = problem("its browser process is no part of the target; give the pid of that one")
		}
	}
	var asking sync.WaitGroup
	for _, g := range groups {
		asking.Go(func() {
			found := s.ask(ctx, g, request)
			s.mutex.Lock()
			defer s.mutex.Unlock()
			maps.Copy(results, found)
		})
	}
	asking.Wait()
	source.HandOut(members, results)
}

// ask returns the results for the processes of one browser, if it is due.
func (s *Source) ask(ctx context.Context, g *group, request source.Request) map[model.ProcessID]source.Result {
	minimized := g.minimizedIn != 0 && g.minimizedIn+1 == request.Generation
	if !g.isDue(request) && !minimized {
		return g.lasting
	}
	if err := s.connect(ctx, g.browser, request.Explicit); err != nil {
		return g.fail(err)
	}
	began := time.Now()
	trace, err := g.dump(ctx, request.Detail, minimized)
	var r report
	if err == nil {
		r, err = decode(trace)
	}
	var results map[model.ProcessID]source.Result
	switch {
	case errors.Is(err, devtools.ErrClosed) && (!request.Explicit || hasEnded(g.proc.PID)):
	case err != nil:
		results = g.fail(err)
	default:
		results, g.hasAnswered = g.distribute(r), true
	}
	g.pause(results, time.Since(began))
	return results
}

// Exited implements source.ExitObserver.
func (s *Source) Exited(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if isRenderer(proc) {
		s.endings = append(slices.DeleteFunc(s.endings, ending.isOld), ending{proc, time.Now()})
	}
}

// Close implements source.Instance. A browser ends the trace of a connection that closes.
func (p *process) Close() {
	s := p.source
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.running[p.proc.PID] == p {
		delete(s.running, p.proc.PID)
	}
	if p.browser != nil && p.browser.conn != nil {
		p.browser.conn.Close()
	}
}

// Close implements source.Source.
func (s *Source) Close() error {
	if s.pipe != nil {
		s.pipe.Close()
	}
	return nil
}
