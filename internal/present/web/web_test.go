package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

type pressed []string

func (p *pressed) note(what string) (string, error) {
	*p = append(*p, what)
	return "done", nil
}

func (p *pressed) Dump(context.Context, bool) (string, error)  { return p.note("dump") }
func (p *pressed) Track(context.Context, bool) (string, error) { return p.note("track") }

func (p *pressed) DumpHeap(_ context.Context, pid int) (string, error) {
	return p.note(fmt.Sprint("heap of ", pid))
}

func (*pressed) WarnOfHeapDump(context.Context, int) string { return "" }

func subject(name string) viewmodel.Subject {
	procs := map[model.ProcessID]*model.ProcessInfo{3: {ID: 3, Image: model.Image{PID: 41}}}
	return viewmodel.Subject{Source: viewmodel.Fixed(name, &model.Recording{Procs: procs})}
}

func request(handler http.Handler, method, address, origin string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, address, nil), httptest.NewRecorder()
	if origin != "" {
		r.Header.Set("Origin", origin)
	}
	handler.ServeHTTP(w, r)
	return w
}

func TestOnlyThePageItselfGetsIn(t *testing.T) {
	var buttons pressed
	guarded := Guard("token", NewHandler(subject("private.census"), &buttons))
	for _, c := range []struct {
		method, address, origin string
		status                  int
	}{
		{"GET", "http://127.0.0.1:80/token/api/overview", "", 200},
		{"GET", "http://localhost:9000/token/api/overview", "http://localhost:9000", 200},
		{"GET", "http://[::1]:9000/token/", "", 200},
		{"GET", "http://127.0.0.1:80/token", "", 302},
		{"GET", "http://127.0.0.1:80/", "", 403},
		{"GET", "http://127.0.0.1:80/api/overview", "", 403},
		{"GET", "http://127.0.0.1:80/toke/api/overview", "", 403},
		{"GET", "http://127.0.0.1:80/tokens/api/overview", "", 403},
		{"GET", "http://other.example/token/api/overview", "", 403},
		{"GET", "http://127.0.0.1.other.example:80/token/api/overview", "", 403},
		{"GET", "http://127.0.0.1:80/token/api/overview", "http://other.example", 403},
		{"POST", "http://127.0.0.1:80/token/api/dump", "http://127.0.0.1:81", 403},
		{"POST", "http://127.0.0.1:80/token/api/dump", "null", 403},
		{"POST", "http://127.0.0.1:80/api/dump", "", 403},
		{"GET", "http://127.0.0.1:80/token/api/dump", "", 200}, // which is no view
		{"POST", "http://127.0.0.1:80/token/api/heap-dump?process=3", "http://127.0.0.1:80", 200},
	} {
		w := request(guarded, c.method, c.address, c.origin)
		if w.Code != c.status || c.status == 403 && strings.Contains(w.Body.String(), "private") {
			t.Errorf("%s %s from %q gives %d, want %d: %s", c.method, c.address, c.origin, w.Code, c.status, w.Body)
		}
		if policy := w.Header().Get("Content-Security-Policy"); c.status == 200 && (!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe")) {
			t.Errorf("%s has the policy %q", c.address, policy)
		}
	}
	if fmt.Sprint(buttons) != "[heap of 41]" {
		t.Errorf("these buttons were pressed: %q", buttons)
	}
}

func TestSeveralViewersShareAServer(t *testing.T) {
	mux := http.NewServeMux()
	for _, name := range []string{"first", "second"} {
		mux.Handle("/view/"+name+"/", http.StripPrefix("/view/"+name, NewHandler(subject(name+".census"), nil)))
	}
	if body := request(mux, "GET", "/view/second/api/overview", "").Body.String(); !strings.Contains(body, "second.census") {
		t.Errorf("the overview is %s", body)
	}
	if page := request(mux, "GET", "/view/first/", "").Body.String(); !strings.Contains(page, `src="viewer.js"`) || request(mux, "GET", "/view/first/viewer.js", "").Body.Len() < 10_000 {
		t.Errorf("the page does not lead to its script: %s", page)
	}
	if status := request(mux, "POST", "/view/first/api/dump", "").Code; status != http.StatusMethodNotAllowed {
		t.Errorf("a button without controls gives %d", status)
	}
}

func TestAnInvitationWorksOnce(t *testing.T) {
	server, err := Listen(0, NewHandler(subject("a"), nil))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, want := range []int{200, 403} {
		response, err := http.Get(server.Invitation)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want || want == 200 && response.Request.URL.String() != server.URL {
			t.Errorf("the invitation gives %d at %s, want %d", response.StatusCode, response.Request.URL, want)
		}
	}
}
