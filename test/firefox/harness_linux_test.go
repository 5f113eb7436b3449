package firefox

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.MainOffline(m) }

const allocated = 32 * harness.MiB

// The page holds 32 MiB, and has a frame of another site, and so in another process.
const page = `<!doctype html><iframe src="%s/frame"></iframe><script>
window.kept = Array.from({length: 32}, () => new Uint8Array(new ArrayBuffer(1 << 20)).fill(1));
onload = () => fetch("/loaded");
</script>`

// site serves the page.
type site struct {
	harness.Site
	loaded atomic.Bool
}

func serve(t *testing.T) *site {
	s := &site{}
	s.Site = harness.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		switch r.URL.Path {
		case "/":
			_, port, _ := strings.Cut(r.Host, ":")
			_, _ = fmt.Fprintf(w, page, "http://localhost:"+port)
		case "/loaded":
			s.loaded.Store(true)
		default:
			_, _ = io.WriteString(w, "<p>frame")
		}
	}))
	return s
}

// Without these, Firefox starts further processes at moments of its own.
const preferences = `user_pref("marionette.port", 0);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("browser.aboutwelcome.enabled", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
`

// firefox is a headless browser with a new profile.
type firefox struct {
	profile, tempDir string
	command, env     []string
}

func newFirefox(t *testing.T, args ...string) *firefox {
	f := &firefox{profile: harness.Dir(t), tempDir: harness.Dir(t)}
	if err := os.WriteFile(filepath.Join(f.profile, "user.js"), []byte(preferences), 0o644); err != nil {
		t.Fatal(err)
	}
	f.command = append([]string{testenv.Program(t, "firefox-esr"), "--headless", "--no-remote", "--profile", f.profile}, args...)
	f.env = []string{"PATH=/usr/bin:/bin", "HOME=" + harness.Dir(t), "TMPDIR=" + f.tempDir, "MOZ_CRASHREPORTER_DISABLE=1"}
	return f
}

// start runs the browser, perhaps under another command.
func (f *firefox) start(t *testing.T, under ...string) *harness.Program {
	words := slices.Concat(under, f.command)
	command := exec.Command(words[0], words[1:]...)
	command.Env = f.env
	return harness.Start(t, command)
}

func (f *firefox) reportFiles() []string {
	names, _ := filepath.Glob(filepath.Join(f.tempDir, "*memory-report*"))
	return names
}

func (f *firefox) checkNoFilesLeft(t *testing.T) {
	t.Helper()
	if names := f.reportFiles(); len(names) > 0 {
		t.Errorf("left behind: %v", names)
	}
}

// snap returns the file of one dump, and what memcensus printed.
func snap(t *testing.T, args ...string) (file, output string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "snap.census")
	result := harness.Memcensus(t, append([]string{"snap", "--browser", "-o", file}, args...)...)
	return file, result.Stdout + result.Stderr
}

// processOf returns the row of the content process of a site.
func processOf(t *testing.T, file, host string, flags ...string) harness.Row {
	t.Helper()
	return harness.Table(t, file, "processes", flags...).Where("labels", "http://"+host).One(t)
}

// containing returns the rows whose path has all of parts.
func containing(rows harness.Rows, parts ...string) (chosen harness.Rows) {
	for _, row := range rows {
		matches := true
		for _, part := range parts {
			matches = matches && strings.Contains(row.Text("path"), part)
		}
		if matches {
			chosen = append(chosen, row)
		}
	}
	return chosen
}
