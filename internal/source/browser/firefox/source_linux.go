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
	"github.com/memcensus/memcensus/internal/source"
)

// restFactor times the length of a report passes before a dump of less than full
// detail asks for the next. A report holds up every process's main thread.
const restFactor = 9

// Source asks each Firefox in the target for its memory report.
type Source struct {
	timeout time.Duration

	mutex sync.Mutex
	// isFirefox remembers which procs run Firefox's program.
	isFirefox map[model.ProcessID]bool
	browsers  map[model.ProcessID]*browser
	answers   map[model.ProcessID]source.Result
	// scheduledDetail is the most that a scheduled dump has asked for.
	scheduledDetail model.Detail
}

// browser is one parent process. Surveys take turns, so only ended needs the mutex.
type browser struct {
	proc           model.ProcessInfo
	started, ended bool
	// restsUntil is when a routine dump may next ask.
	restsUntil time.Time
	// late is a request that was not answered in time.
	late *request
	// minimized is the report that came with minimizing, for the dump that follows.
	minimized   *outcome
	minimizedIn uint64
}

// New returns a source that has done nothing yet. timeout is that of a survey.
func New(timeout time.Duration) *Source {
	return &Source{timeout: timeout, isFirefox: map[model.ProcessID]bool{}, browsers: map[model.ProcessID]*browser{}}
}

// Name implements source.Source.
func (s *Source) Name() string { return aboutmemory.Source }

// Environ implements source.Launcher. It has Firefox give up on a hung process
// before we give up on Firefox, so that the report on the others arrives whole.
func (s *Source) Environ(env []string) []string {
	const variable = "MOZ_DEFAULT_PREFS="
	prefs := fmt.Sprintf(`pref("memory.reporter.timeout", %d);`, min(s.timeout*2/3, time.Hour).Milliseconds())
	env = slices.DeleteFunc(slices.Clone(env), func(setting string) bool {
		own, ok := strings.CutPrefix(setting, variable)
		if ok {
			prefs += "\n" + own
		}
		return ok
	})
	return append(env, variable+prefs)
}

// MinimizeAll implements source.GroupMinimizer. Firefox minimizes only as part of a
// report, which is kept for the dump.
func (s *Source) MinimizeAll(ctx context.Context, subjects []source.Subject, request source.Request) {
	var asking sync.WaitGroup
	for _, f := range s.families(subjects) {
		if f.browser != nil && f.hasStarted() {
			asking.Go(func() { f.minimized, f.minimizedIn = f.ask(ctx, true), request.Generation })
		}
	}
	asking.Wait()
}

// Survey implements source.Surveyor.
func (s *Source) Survey(ctx context.Context, subjects []source.Subject, request source.Request) {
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
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.answers = answers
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
	case !request.Explicit && request.Detail < model.Detailed && time.Now().Before(f.restsUntil):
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
	f.restsUntil = time.Now().Add(min(restFactor*time.Since(began), time.Minute))
	return o
}

// Collect implements source.Source.
func (s *Source) Collect(_ context.Context, subject source.Subject, _ source.Request) source.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.answers[subject.Proc.ID]
}

// Forget implements source.Source.
func (s *Source) Forget(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.isFirefox, proc.ID)
	if b := s.browsers[proc.ID]; b != nil {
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
