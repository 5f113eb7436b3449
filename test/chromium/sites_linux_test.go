package chromium

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/webmemory"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) {
	// Two of the tests mostly wait for a hung renderer.
	_ = flag.Set("test.parallel", "3")
	harness.MainOffline(m)
}

const mib = harness.MiB

// site serves pages by their paths, and keeps what they post to /said/NAME.
type site struct {
	harness.Site
	isolated bool

	mutex sync.Mutex
	pages map[string]string
	said  map[string]string
}

func serve(t *testing.T, pages map[string]string) *site {
	t.Helper()
	testenv.Program(t, "chromium")
	s := &site{pages: pages, said: map[string]string{}}
	s.Site = harness.Serve(t, s)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	posted, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/said/and-waits" {
		defer func() { <-r.Context().Done() }()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.isolated {
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Embedder-Policy", "require-corp")
		w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
	}
	w.Header().Set("Content-Type", map[bool]string{true: "text/javascript", false: "text/html"}[strings.HasSuffix(r.URL.Path, ".js")])
	page, exists := s.pages[r.URL.Path]
	name, says := strings.CutPrefix(r.URL.Path, "/said/")
	switch {
	case says:
		s.said[name] = string(posted)
	case r.URL.Path == "/count":
		_, _ = fmt.Fprint(w, len(s.said))
	case !exists:
		http.NotFound(w, r)
	case strings.HasPrefix(page, "http://"):
		http.Redirect(w, r, page, http.StatusFound)
	default:
		_, _ = io.WriteString(w, strings.ReplaceAll(page, "OTHER-SITE", s.OtherSite))
	}
}

func (s *site) set(path, page string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.pages[path] = page
}

// await returns what a page has posted under a name.
func (s *site) await(t *testing.T, name string) (text string) {
	t.Helper()
	harness.Eventually(t, "the page says "+name, func() (said bool) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		text, said = s.said[name]
		return said
	})
	return text
}

// say is the script with which a page tells that it has come so far.
func say(name string) string { return fmt.Sprintf(`fetch("/said/%s", {mode: "no-cors"});`, name) }

// heard is a --wait-for that holds once count things were said.
func heard(count int) string {
	return fmt.Sprintf(`await (await fetch("/count")).text() >= %d`, count)
}

// hold is a script that keeps arrays of doubles, a mebibyte each.
func hold(mebibytes int) string {
	return fmt.Sprintf("self.held = Array.from({length: %d}, () => Array.from({length: 1 << 17}, () => 1.5));", mebibytes)
}

// node is a frame or worker of the sample's page.
type node struct {
	Kind, URL, ID, Src, Sandbox, Canvas string
	ArrayMiB                            int  `json:"array_mib"`
	BufferMiB                           int  `json:"array_buffer_mib"`
	OtherProcess                        bool `json:"other_process"`
	Children                            []*node
}

// frameTree is the sample's page, served, with what Chromium's own API once said of it.
type frameTree struct {
	*site
	Page     *node
	Isolated []webmemory.Result
	nodes    []*node
}

func serveFrameTree(t *testing.T, isolated bool) *frameTree {
	t.Helper()
	sample, err := os.ReadFile(testenv.Shared(t, "chromium/public-web-memory.json"))
	if err != nil {
		t.Fatal(err)
	}
	tree := &frameTree{site: serve(t, map[string]string{})}
	tree.isolated = isolated
	ports := strings.NewReplacer("http://127.0.0.1:8101", tree.Origin, "http://127.0.0.1:8102", harness.Serve(t, tree.site).Origin, "http://localhost:8103", tree.OtherSite)
	harness.Decode(t, ports.Replace(string(sample)), tree)
	tree.add(tree.Page)
	return tree
}

func (tree *frameTree) add(n *node) {
	tree.nodes = append(tree.nodes, n)
	var markup string
	script := hold(n.ArrayMiB)
	if n.BufferMiB > 0 {
		script += fmt.Sprintf("self.buffer = new Uint8Array(%d << 20).fill(1);", n.BufferMiB)
	}
	if width, height, ok := strings.Cut(n.Canvas, "x"); ok {
		markup += fmt.Sprintf(`<canvas id="c" width="%s" height="%s"></canvas>`, width, height)
		script += `c.getContext("2d").fillRect(0, 0, 9, 9);`
	}
	for _, child := range n.Children {
		tree.add(child)
		if child.Kind == "worker" {
			script += fmt.Sprintf("self.worker = new Worker(%q);", child.URL)
			continue
		}
		markup += "<iframe"
		for name, value := range map[string]string{"id": child.ID, "src": child.Src, "sandbox": child.Sandbox} {
			if value != "" {
				markup += fmt.Sprintf(" %s=%q", name, value)
			}
		}
		if child.Src == "" {
			markup += ` srcdoc="<script>fetch('/said/srcdoc')</script>"`
		}
		markup += "></iframe>"
	}
	address, _ := url.Parse(n.URL)
	script += say(strings.TrimPrefix(address.Path, "/"))
	if n.Kind != "worker" {
		script = markup + "<script>" + script + "</script>"
	}
	tree.set(address.Path, script)
	if strings.Contains(n.Src, "redirect") {
		tree.set(n.Src, n.URL)
	}
}
