package tui

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
)

// Top is the live view of a recorder, as `memcensus top` shows it.
type Top struct {
	Title string
	Feed  *Feed
	// Ended is closed when the target has no process left.
	Ended <-chan struct{}
	// Inspect measures one process in detail.
	Inspect func(pid int) (*model.Dump, error)
	Style   text.Style
}

// Run shows the view until the user quits or ctx is done.
func (t Top) Run(ctx context.Context) error {
	view := &screen{Top: t, history: history{trails: map[string]*trail{}}, width: 80, height: 24}
	_, err := tea.NewProgram(view, tea.WithContext(ctx)).Run()
	return err
}

// screen is the state of the view.
type screen struct {
	Top
	width, height int
	history       history
	latest        measurement
	whole         *item
	// opened holds the program and then the process that were drilled into, as last seen.
	opened []*item
	// ledger is that of the opened process, and ledgerError why there is none.
	ledger      []*item
	ledgerError error
	inspecting  bool

	selected      string // the key of the row, so that it stays selected as rows move
	order         order
	filter        string
	typing        bool
	paused, ended bool
	baselineTime  time.Duration
}

type (
	targetEnded struct{}
	inspection  struct {
		proc model.ProcessID
		dump *model.Dump
		err  error
	}
)

func (s *screen) Init() tea.Cmd { return s.awaitDump }

func (s *screen) awaitDump() tea.Msg {
	select {
	case next := <-s.Feed.latest:
		return next
	case <-s.Ended:
		return targetEnded{}
	}
}

func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = message.Width, message.Height
	case tea.KeyPressMsg:
		return s, s.press(message)
	case targetEnded:
		s.ended = true
	case inspection:
		s.showLedger(message)
	case measurement:
		if s.paused {
			return s, s.awaitDump
		}
		s.show(message)
		return s, tea.Batch(s.awaitDump, s.inspect())
	}
	return s, nil
}

func (s *screen) show(next measurement) {
	first := s.whole == nil
	s.latest, s.whole = next, overview(next.dump, next.procs)
	s.history.update(s.whole, slices.Concat(s.opened, s.ledger))
	parent := s.whole
	for depth, opened := range s.opened {
		now := parent.Find(opened.Name)
		if now == nil { // it has ended
			now = &item{Name: opened.Name, Value: itemValues{label: opened.Value.label, proc: opened.Value.proc}}
		}
		s.opened[depth], parent = now, now
	}
	if first && len(s.whole.Children) == 1 {
		s.opened = s.whole.Children[:1:1]
	}
}

// current returns the item whose parts are listed.
func (s *screen) current() *item {
	if len(s.opened) > 0 {
		return s.opened[len(s.opened)-1]
	}
	return s.whole
}

func (s *screen) inspect() tea.Cmd {
	process := s.current()
	if process.Value.proc == nil || process.Value.processes == 0 || s.inspecting {
		return nil
	}
	s.inspecting = true
	return func() tea.Msg {
		dump, err := s.Inspect(process.Value.proc.PID)
		return inspection{process.Value.proc.ID, dump, err}
	}
}

func (s *screen) showLedger(result inspection) {
	s.inspecting = false
	if proc := s.current().Value.proc; proc == nil || proc.ID != result.proc {
		return
	}
	s.ledgerError = result.err
	if result.err != nil {
		return
	}
	// A share of shared memory depends on who else holds it, which only the whole dump knows.
	dump := *result.dump
	isInspected := func(p model.ProcessSample) bool { return p.Proc == result.proc }
	others := slices.DeleteFunc(slices.Clone(s.latest.dump.Processes), isInspected)
	dump.Processes = slices.Concat(dump.Processes, others)
	s.ledger = ledgerItems(&dump, result.proc)
	for _, row := range s.ledger {
		s.history.note(row, map[string]bool{})
	}
}
