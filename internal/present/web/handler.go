// Package web is the viewer: a page, the calls that feed it, and the same as one file.
// The page is built from web/ at the top of the repository.
package web

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

//go:embed static
var static embed.FS

// Controls are the buttons of a running recording. Each returns a sentence that says
// what happened. A pid of 0 leaves the choice of processes to the recorder.
type Controls interface {
	// Dump takes a detailed dump; with minimize, after the processes have freed what they can.
	Dump(ctx context.Context, minimize bool) (string, error)
	Track(ctx context.Context, on bool) (string, error)
	DumpHeap(ctx context.Context, pid int) (string, error)
	// WarnOfHeapDump says what DumpHeap may cost, if that is enough to ask the user first.
	WarnOfHeapDump(ctx context.Context, pid int) string
}

// Handler serves the viewer for one subject. The page's addresses are relative, so it
// can be mounted with http.StripPrefix under any path that ends in "/". It does not
// check who is asking; Guard does.
type Handler struct {
	*http.ServeMux
	viewer   *viewmodel.Viewer
	controls Controls
}

const policy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'"

// NewHandler returns a Handler. controls may be nil.
func NewHandler(subject viewmodel.Subject, controls Controls) *Handler {
	h := &Handler{http.NewServeMux(), viewmodel.New(subject), controls}
	h.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		send(w, "text/html", []byte(page(`<link rel="stylesheet" href="viewer.css">`, `<script src="viewer.js"></script>`)))
	})
	for name, mediaType := range map[string]string{"viewer.js": "text/javascript", "viewer.css": "text/css"} {
		h.HandleFunc("GET /"+name, func(w http.ResponseWriter, _ *http.Request) { send(w, mediaType, asset(name)) })
	}
	h.HandleFunc("GET /api/{view}", func(w http.ResponseWriter, r *http.Request) {
		response, err := h.viewer.Respond(r.PathValue("view"), paramsOf(r.URL))
		reply(w, response, err)
	})
	if controls != nil {
		h.HandleFunc("POST /api/{action}", func(w http.ResponseWriter, r *http.Request) {
			reply(w, h.act(r.Context(), r.PathValue("action"), paramsOf(r.URL)), nil)
		})
	}
	return h
}

// Prepare reads what the first screen needs, while a browser is still on its way.
func (h *Handler) Prepare() {
	_, _ = h.viewer.Respond("overview", nil) // the page will get any error
}

// Close releases any heap dump that was opened.
func (h *Handler) Close() { h.viewer.Close() }

func asset(name string) []byte {
	content, _ := static.ReadFile("static/" + name) // it is embedded
	return content
}

const icon = `data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 20 20'%3E%3Crect width='11' height='20' rx='2' fill='%234c7fe0'/%3E` +
	`%3Crect x='12.5' width='7.5' height='11' rx='2' fill='%23f2ae45'/%3E%3Crect x='12.5' y='12.5' width='7.5' height='7.5' rx='2' fill='%232aa78f'/%3E%3C/svg%3E`

func page(head, body string) string {
	return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>memcensus</title>
<link rel="icon" href="` + icon + `">
` + head + `
<div id="page"><noscript>The memcensus viewer needs JavaScript. Without it, use memcensus report.</noscript></div>
` + body + "\n</html>\n"
}

func send(w http.ResponseWriter, contentType string, content []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType+"; charset=utf-8")
	header.Set("Content-Security-Policy",
		policy+"; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	_, _ = w.Write(content) // the page has gone
}

func paramsOf(address *url.URL) viewmodel.Params {
	params := viewmodel.Params{}
	for key, values := range address.Query() {
		params[key] = values[0]
	}
	return params
}

// encode returns a value as JSON, with the control characters in its strings escaped as in the terminal.
func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowDuplicateNames(true), json.WithMarshalers(
		json.MarshalToFunc(func(encoder *jsontext.Encoder, name string) error {
			return encoder.WriteToken(jsontext.String(text.Safe(name)))
		})))
}

// reply sends a response or an error. Both have status 200, since the page takes any other for a lost server.
func reply(w http.ResponseWriter, response any, err error) {
	type body struct {
		Response any    `json:"response"`
		Error    string `json:"error,omitzero"`
	}
	content, encodeErr := encode(body{Response: response})
	if err := cmp.Or(err, encodeErr); err != nil {
		content, _ = encode(body{Error: err.Error()})
	}
	send(w, "application/json", content)
}

func (h *Handler) act(ctx context.Context, action string, params viewmodel.Params) viewmodel.Outcome {
	var result viewmodel.Outcome
	recording, err := h.viewer.Source.Recording()
	switch {
	case err != nil:
	case action == "dump", action == "minimize":
		result.Text, err = h.controls.Dump(ctx, action == "minimize")
	case action == "track-start", action == "track-stop":
		result.Text, err = h.controls.Track(ctx, action == "track-start")
	case action == "heap-dump-cost":
		result.Text = h.controls.WarnOfHeapDump(ctx, viewmodel.PIDOf(recording, params["process"]))
	case action == "heap-dump":
		result.Text, err = h.controls.DumpHeap(ctx, viewmodel.PIDOf(recording, params["process"]))
		result.Link = viewmodel.CaptureLink(-1)
	default:
		err = fmt.Errorf("there is no action %q", action)
	}
	if err != nil {
		return viewmodel.Outcome{Text: err.Error()}
	}
	result.OK = true
	return result
}
