package firefox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// restFactor times the length of a report passes before a dump of less than full
// detail asks for the next. A report holds up every process's main thread.
const restFactor = 9

// Source asks each Firefox in the target for its memory report.
type Source struct {
	timeout time.Duration
	budget  *pace.Budget

	mutex    sync.Mutex
	browsers map[model.ProcessID]*browser
	// scheduledDetail is the most that a scheduled dump has asked for.
	scheduledDetail model.Detail
}

// browser is one parent process. Surveys take turns, so only ended needs the mutex.
type browser struct {
	proc           model.ProcessInfo
	started, ended bool
	// backoff says when a routine dump may next ask.
	backoff pace.Backoff
	// late is a request that was not answered in time.
	late *request
	// minimized is the report that came with minimizing, for the dump that follows.
	minimized   *outcome
	minimizedIn uint64
}

// Factory declares the source.
var Factory = source.Factory{
	Name: aboutmemory.Source, Rank: source.Browser, Enabled: source.WithBrowser,
	New: func(host source.Host, options source.Options) (source.Source, error) {
		return &Source{timeout: options.BrowserTimeout, budget: host.Budget(), browsers: map[model.ProcessID]*browser{}}, nil
	},
}

// process is the source.Instance of a process that runs Firefox's program.
type process struct {
	source *Source
	id     model.ProcessID
	// result is its part of the last dump.
	result source.Result
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	proc := p.Info()
	return &process{source: s, id: proc.ID}, runsFirefox(&proc)
}

// Prepare implements source.Launcher. It has Firefox give up on a hung process
// before we give up on Firefox, so that the report on the others arrives whole.
func (s *Source) Prepare(command *source.Command) error {
	const variable = "MOZ_DEFAULT_PREFS="
	prefs := fmt.Sprintf(`pref("memory.reporter.timeout", %d);`, min(s.timeout*2/3, time.Hour).Milliseconds())
	env := slices.DeleteFunc(slices.Clone(command.Env), func(setting string) bool {
		own, ok := strings.CutPrefix(setting, variable)
		if ok {
			prefs += "\n" + own
		}
		return ok
	})
	command.Env = append(env, variable+prefs)
	return nil
}

// MinimizeGroup implements source.GroupSource. Firefox minimizes only as part of a
// report, which is kept for the dump.
func (s *Source) MinimizeGroup(ctx context.Context, subjects []source.Member, request source.Request) {
	var asking sync.WaitGroup
	for _, f := range s.families(subjects) {
		if f.browser != nil && f.hasStarted() {
			asking.Go(func() { f.minimized, f.minimizedIn = f.ask(ctx, true), request.Generation })
		}
	}
	asking.Wait()
}

// CollectGroup implements source.GroupSource.
func (s *Source) CollectGroup(ctx context.Context, subjects []source.Member, request source.Request) {
	// A report costs the same at any level, so a recording keeps all that it may.
	detail := request.Detail
	if !request.Explicit {
		s.scheduledDetail = max(s.scheduledDetail, detail)
		detail = s.scheduledDetail
	}
	families := s.families(subjects)
	outcomes := make([]*outcome, len(families))
	var asking sync.WaitGroup
	for i, f := range families {
		asking.Go(func() { outcomes[i] = f.survey(ctx, request) })
	}
	asking.Wait()

	answers := map[model.ProcessID]source.Result{}
	for i, f := range families {
		if outcomes[i] != nil {
			outcomes[i].distribute(f, detail, answers)
		}
	}
	for _, member := range subjects {
		result := answers[member.Proc.ID]
		if len(result.Nodes) > 0 {
			result.Cover(model.CategoryMalloc, source.Replaced)
		}
		member.Instance.(*process).result = result
	}
}

// survey returns nil if the browser is not asked in this dump.
func (f family) survey(ctx context.Context, request source.Request) *outcome {
	if f.browser == nil {
		return &outcome{err: errNoParent}
	}
	minimized := f.minimized
	f.minimized = nil
	switch {
	case minimized != nil && f.minimizedIn+1 == request.Generation:
		return minimized
	case !f.hasStarted() && !request.Explicit:
		return nil
	case !request.Explicit && request.Detail < model.Detailed && !f.backoff.Due():
		return nil
	}
	return f.ask(ctx, false)
}

func (f family) ask(ctx context.Context, minimize bool) *outcome {
	if f.late != nil {
		if !f.late.settle() {
			return &outcome{err: errBusy}
		}
		f.late.close()
		f.late = nil
	}
	r, err := newRequest(&f.proc)
	if err != nil {
		return &outcome{err: err}
	}
	o := &outcome{knownAs: map[model.ProcessID]int{}}
	for _, member := range f.members {
		o.knownAs[member.ID] = r.knownAs(member.PID)
	}
	began := time.Now()
	o.report, o.err = r.ask(ctx, minimize)
	if r.owed {
		f.late = r
	} else {
		r.close()
	}
	f.backoff.Pause(time.Since(began))
	return o
}

// Collect implements source.Instance.
func (p *process) Collect(context.Context, source.Subject, source.Request) source.Result {
	return p.result
}

// Close implements source.Instance. A request that is still owed is cleared up later.
func (p *process) Close() {
	p.source.mutex.Lock()
	defer p.source.mutex.Unlock()
	if b := p.source.browsers[p.id]; b != nil {
		b.ended = true
	}
}

// Close implements source.Source.
func (s *Source) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for id, b := range s.browsers {
		if b.late != nil {
			b.late.settle()
			b.late.close()
		}
		delete(s.browsers, id)
	}
	return nil
}
