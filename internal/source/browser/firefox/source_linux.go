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

// longestPause bounds the back-off between two reports for dumps of less than full detail.
const longestPause = time.Minute

// Source asks each Firefox in the target for its memory report.
type Source struct {
	host    source.Host
	timeout time.Duration

	mutex sync.Mutex
	// browsers finds the open instances' browsers by the ids of their parents.
	browsers map[model.ProcessID]*browser
	// scheduledDetail is the most that a scheduled dump has asked for.
	scheduledDetail model.Detail
}

// browser is the state of one running Firefox. It belongs to the instance of the parent process.
type browser struct {
	proc    model.ProcessInfo
	target  target.Process
	started bool
	// backoff says when a routine dump may next ask.
	backoff pace.Backoff
	// minimized is the report that came with minimizing, for the dump that follows.
	minimized   *outcome
	minimizedIn uint64

	// asking is held during a request, since a dump of one child can ask while the parent is closed.
	asking   sync.Mutex
	isClosed bool
	// late is a request that was not answered in time.
	late *request
}

// Factory declares the source.
var Factory = source.Factory{
	Name: aboutmemory.Source, Rank: source.Browser, Enabled: source.WithBrowser,
	New: func(host source.Host, options source.Options) (source.Source, error) {
		return &Source{host: host, timeout: options.BrowserTimeout, browsers: map[model.ProcessID]*browser{}}, nil
	},
}

// process is the source.Instance of a process that runs Firefox's program.
type process struct {
	source.BrowserProcess
	source *Source
	target target.Process
	// browser is nil unless this is a parent. The Source's mutex guards it.
	browser *browser
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return &process{source: s, target: p}, runsFirefox(p)
}

// Prepare implements source.Launcher. It has Firefox give up on a hung process
// before we give up on Firefox, so that the report on the others arrives whole.
func (s *Source) Prepare(command *source.Command) error {
	const variable = "MOZ_DEFAULT_PREFS="
	timeToWrite := s.timeout / 3
	prefs := fmt.Sprintf(`pref("memory.reporter.timeout", %d);`, min(s.timeout-timeToWrite, time.Hour).Milliseconds())
	command.Env = slices.DeleteFunc(slices.Clone(command.Env), func(setting string) bool {
		own, ok := strings.CutPrefix(setting, variable)
		if ok {
			prefs += "\n" + own
		}
		return ok
	})
	command.Env = append(command.Env, variable+prefs)
	return nil
}

// MinimizeGroup implements source.GroupSource. Firefox minimizes only as part of a
// report, which is kept for the dump.
func (s *Source) MinimizeGroup(ctx context.Context, members []source.Member, request source.Request) {
	var asking sync.WaitGroup
	for _, g := range s.groups(members) {
		if g.browser != nil && g.hasStarted() {
			asking.Go(func() { g.minimized, g.minimizedIn = g.ask(ctx, true), request.Generation })
		}
	}
	asking.Wait()
}

// CollectGroup implements source.GroupSource.
func (s *Source) CollectGroup(ctx context.Context, members []source.Member, request source.Request) {
	// A report costs the same at any level, so a recording keeps all that it may.
	detail := request.Detail
	if !request.Explicit {
		s.scheduledDetail = max(s.scheduledDetail, detail)
		detail = s.scheduledDetail
	}
	groups := s.groups(members)
	outcomes := make([]*outcome, len(groups))
	var asking sync.WaitGroup
	for i, g := range groups {
		asking.Go(func() { outcomes[i] = g.collect(ctx, request) })
	}
	asking.Wait()

	results := map[model.ProcessID]source.Result{}
	for i, g := range groups {
		if outcomes[i] != nil {
			outcomes[i].distribute(g, detail, results)
		}
	}
	source.HandOut(members, results)
}

// collect asks the browser for a report. It returns nil if none is due in this dump.
func (g group) collect(ctx context.Context, request source.Request) *outcome {
	if g.browser == nil {
		return &outcome{err: errNoParent}
	}
	minimized := g.minimized
	g.minimized = nil
	switch {
	case minimized != nil && g.minimizedIn+1 == request.Generation:
		return minimized
	case !g.hasStarted() && !request.Explicit:
		return nil
	case !request.Explicit && request.Detail < model.Detailed && !g.backoff.Due():
		return nil
	}
	return g.ask(ctx, false)
}

func (g group) ask(ctx context.Context, minimize bool) *outcome {
	g.asking.Lock()
	defer g.asking.Unlock()
	if g.isClosed {
		return &outcome{err: errEnded}
	}
	if g.late != nil {
		if !g.late.settle() {
			return &outcome{err: errBusy}
		}
		g.late.close()
		g.late = nil
	}
	r, err := newRequest(g.target)
	if err != nil {
		return &outcome{err: err}
	}
	o := &outcome{knownAs: map[model.ProcessID]int{}}
	for _, member := range g.members {
		o.knownAs[member.ID] = r.knownAs(member.PID)
	}
	began := time.Now()
	o.report, o.err = r.ask(ctx, minimize)
	if r.owed {
		g.late = r
	} else {
		r.close()
	}
	g.backoff.Pause(time.Since(began))
	return o
}

// Close implements source.Instance. A report that is still owed is left to the sweeper.
func (p *process) Close() {
	p.source.mutex.Lock()
	b := p.browser
	delete(p.source.browsers, p.target.Info().ID)
	p.source.mutex.Unlock()
	if b == nil {
		return
	}
	b.asking.Lock()
	defer b.asking.Unlock()
	b.isClosed = true
	if b.late != nil {
		b.late.settle()
		b.late.close()
	}
}

// Close implements source.Source.
func (*Source) Close() error { return nil }
