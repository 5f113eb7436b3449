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

// Source asks each Chromium in the target for a memory dump.
type Source struct {
	host source.Host
	// pipe leads to the browser that we started. pipeFile is its other end, if the
	// browser has to be recognised by that, and otherwise pipePID is the browser's.
	pipe     *devtools.Conn
	pipeFile os.FileInfo
	pipePID  int

	mutex sync.Mutex
	// procs has the running processes by pid, since a dump may have only one of them.
	procs    map[int]model.ProcessInfo
	browsers map[model.ProcessID]*browser
	endings  []ending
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
	return &Source{host: host, procs: map[int]model.ProcessInfo{}, browsers: map[model.ProcessID]*browser{}}
}

// process is the source.Instance of any process, since one may yet turn out to be a browser's.
type process struct {
	source *Source
	proc   model.ProcessInfo
	// result is its part of the last dump.
	result source.Result
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return &process{source: s, proc: p.Info()}, true
}

// family is a browser with those of its processes that a dump measures.
type family struct {
	*browser
	members []source.Member
}

// families also returns the children whose browser is no part of the target.
func (s *Source) families(subjects []source.Member) (families map[model.ProcessID]*family, strays []source.Member) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, subject := range subjects {
		if subject.Proc.ID != 0 && !subject.Sample.Gone {
			s.procs[subject.Proc.PID] = subject.Proc
		}
	}
	families = map[model.ProcessID]*family{}
	join := func(parent model.ProcessInfo, member source.Member) {
		if s.browsers[parent.ID] == nil {
			s.browsers[parent.ID] = &browser{
				proc: parent, backoff: s.host.Budget().Backoff(restFactor, 0, longestRest),
				depth: max(0, len(procfs.ReadAttributes(parent.PID).NamespacePIDs())-1),
			}
		}
		if families[parent.ID] == nil {
			families[parent.ID] = &family{browser: s.browsers[parent.ID]}
		}
		families[parent.ID].members = append(families[parent.ID].members, member)
	}
	for _, subject := range subjects {
		if !hasType(subject.Proc, reportingTypes) {
			continue
		}
		if parent, found := parentOf(subject.Proc, s.procs); found {
			join(parent, subject)
		} else {
			strays = append(strays, subject)
		}
	}
	for _, subject := range subjects {
		if s.browsers[subject.Proc.ID] != nil {
			join(subject.Proc, subject)
		}
	}
	return families, strays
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
	b.conn, b.unreachable, b.nextTry = conn, err, time.Now().Add(min(age/4, time.Minute))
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
func (s *Source) MinimizeGroup(ctx context.Context, subjects []source.Member, request source.Request) {
	families, _ := s.families(subjects)
	var asking sync.WaitGroup
	for _, f := range families {
		asking.Go(func() {
			if f.isDue(request) && s.connect(ctx, f.browser, request.Explicit) == nil {
				_, _ = f.dump(ctx, model.Background, true)
				f.minimizedIn = request.Generation
			}
		})
	}
	asking.Wait()
}

// CollectGroup implements source.GroupSource.
func (s *Source) CollectGroup(ctx context.Context, subjects []source.Member, request source.Request) {
	families, strays := s.families(subjects)
	answers := map[model.ProcessID]source.Result{}
	// While a browser ends, its children are strays for a moment.
	for _, stray := range strays {
		if request.Explicit && len(families) == 0 {
			answers[stray.Proc.ID] = complaint("its browser process is no part of the target; give the pid of that one")
		}
	}
	var asking sync.WaitGroup
	for _, f := range families {
		asking.Go(func() {
			found := s.survey(ctx, f, request)
			s.mutex.Lock()
			defer s.mutex.Unlock()
			maps.Copy(answers, found)
		})
	}
	asking.Wait()
	for _, member := range subjects {
		result := answers[member.Proc.ID]
		if len(result.Nodes) > 0 {
			result.Cover(model.CategoryMalloc, source.Replaced)
		}
		member.Instance.(*process).result = result
	}
}

func (s *Source) survey(ctx context.Context, f *family, request source.Request) map[model.ProcessID]source.Result {
	minimized := f.minimizedIn != 0 && f.minimizedIn+1 == request.Generation
	if !f.isDue(request) && !minimized {
		return f.lasting
	}
	if err := s.connect(ctx, f.browser, request.Explicit); err != nil {
		return f.fail(err)
	}
	began := time.Now()
	trace, err := f.dump(ctx, request.Detail, minimized)
	var r *report
	if err == nil {
		r, err = decode(trace)
	}
	var answers map[model.ProcessID]source.Result
	switch {
	case errors.Is(err, devtools.ErrClosed) && (!request.Explicit || hasEnded(f.proc.PID)):
	case err != nil:
		answers = f.fail(err)
	default:
		answers, f.hasAnswered = f.distribute(r), true
	}
	f.rest(answers, time.Since(began))
	return answers
}

// Collect implements source.Instance.
func (p *process) Collect(context.Context, source.Subject, source.Request) source.Result {
	return p.result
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
	if s.procs[p.proc.PID].ID == p.proc.ID {
		delete(s.procs, p.proc.PID)
	}
	if b := s.browsers[p.proc.ID]; b != nil && b.conn != nil {
		b.conn.Close()
	}
	delete(s.browsers, p.proc.ID)
}

// Close implements source.Source.
func (s *Source) Close() error {
	if s.pipe != nil {
		s.pipe.Close()
	}
	return nil
}
