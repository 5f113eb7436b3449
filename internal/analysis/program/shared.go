package program

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

// WithoutArguments returns a recording as it is shared: its processes name their program
// and its script, and nothing else that they were given.
func WithoutArguments(recording *model.Recording) *model.Recording {
	s := &shortener{recording: recording}
	for _, proc := range recording.Procs {
		s.titles.Note(proc)
	}
	return recording.Rewritten(s)
}

// shortener is the model.Rewriter of WithoutArguments.
type shortener struct {
	recording *model.Recording
	titles    Titles
}

func (s *shortener) Info(info model.Info) model.Info {
	if len(info.Command) > 0 {
		// This is as it was typed, and so no title.
		program := baseName(info.Command[0])
		info.Command = append([]string{program}, script(program, info.Command[1:])...)
	}
	info.Target = ShortProgram(info.Target, s.recording)
	return info
}

func (s *shortener) Proc(proc model.ProcessInfo) model.ProcessInfo {
	proc.Name, proc.Type, proc.Args = ShortName(&proc), ShortType(&proc), ShortCommand(proc.Name, proc.Args)
	return proc
}

func (s *shortener) Event(event model.Event) model.Event {
	event.Name, event.Reason = s.message(event.Proc, event.Name), s.message(event.Proc, event.Reason)
	return event
}

func (s *shortener) Dump(dump *model.Dump) *model.Dump {
	var last, short string // most samples are of the same thread as the one before
	return dump.WithTexts(s.message, func(_ model.ProcessID, name string) string {
		if name != last {
			last, short = name, s.titles.ShortThread(name)
		}
		return short
	})
}

func (s *shortener) message(id model.ProcessID, text string) string {
	if proc := s.recording.Procs[id]; proc != nil && proc.Name != "" && strings.Contains(text, proc.Name) {
		return strings.ReplaceAll(text, proc.Name, ShortName(proc))
	}
	return text
}

// ShortProgram returns the name under which `serve` made a recording, without the arguments
// that a title or --with-arguments put into it.
func ShortProgram(name string, recording *model.Recording) string {
	name = secret.Line(name)
	var eldest *model.ProcessInfo
	for _, proc := range recording.Procs {
		isSource := proc.Name != ShortName(proc) && strings.HasPrefix(proc.Name, name) ||
			len(name) > len(Label(proc, false)) && strings.HasPrefix(Label(proc, true), name)
		if isSource && strings.Contains(name, " ") && (eldest == nil || proc.ID < eldest.ID) {
			eldest = proc
		}
	}
	if eldest == nil {
		return name
	}
	return Label(eldest, false)
}
