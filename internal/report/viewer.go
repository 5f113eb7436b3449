package report

import (
	"context"
	"fmt"
	"os"

	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

// Viewer says how the viewer is served.
type Viewer struct {
	files.ViewOptions
	// Port is on the loopback; 0 takes any that is free.
	Port   int
	NoOpen bool
	// Strings lets it show the strings of heap dumps.
	Strings bool
}

// ShowFiles serves one file, or the comparison of two, until Ctrl-C.
func (v *Viewer) ShowFiles(ctx context.Context, paths []string) error {
	return v.WithSubject(paths, func(subject viewmodel.Subject) error {
		stop, err := v.Serve(subject, nil, os.Stdout, "")
		if err != nil {
			return err
		}
		defer stop()
		console.AwaitInterrupt(ctx, "Open that address in a browser. Ctrl-C stops the viewer.")
		return nil
	})
}

// Serve starts the viewer, and returns the function that stops it. It writes lead and the address on a
// line of out, and opens a browser if somebody is there to see it.
func (v *Viewer) Serve(subject viewmodel.Subject, controls web.Controls, out *os.File, lead string) (func(), error) {
	subject.Strings = v.Strings
	handler := web.NewHandler(subject, controls)
	server, err := web.Listen(v.Port, handler)
	if err != nil {
		return nil, err
	}
	if !subject.Live {
		go handler.Prepare()
	}
	_, _ = fmt.Fprintln(out, lead+server.URL) // a browser can be opened all the same
	if !v.NoOpen && console.IsTerminal(out) {
		openBrowser(server.Invitation)
	}
	return server.Close, nil
}
