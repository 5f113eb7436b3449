package api

import (
	"net/http"

	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/store/archive"
)

// Host is a recorder that divides what it measures among programs, as `serve` does.
type Host struct {
	Recorder *recorder.Recorder
	Watcher  *programs.Watcher
	Archive  *archive.Archive
}

// Program is one that runs, or of which a recording is left.
type Program struct {
	programs.Program
	// Recordings has the oldest first.
	Recordings []archive.Entry
}

// Programs returns those that are watched, the largest first, and then those of the past.
func (h *Host) Programs() []Program {
	var all []Program
	place := map[string]int{}
	for _, program := range h.Watcher.Status().Programs {
		place[program.Name], all = len(all), append(all, Program{Program: program})
	}
	for _, entry := range h.Archive.Entries("") {
		if _, listed := place[entry.Program]; !listed {
			place[entry.Program], all = len(all), append(all, Program{Program: programs.Program{Name: entry.Program}})
		}
		program := &all[place[entry.Program]]
		program.Recordings = append(program.Recordings, entry)
	}
	return all
}

// Handler answers the control calls under the path that it returns. It does not
// check who is asking.
func (h *Host) Handler() (string, http.Handler) {
	return (&service{recorder: h.Recorder, host: h, remote: true}).handler()
}

// Serve starts answering `memcensus ctl`.
func (h *Host) Serve() (*Server, error) {
	return serve(&service{recorder: h.Recorder, host: h})
}
