package chromium

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyABrowserThatCanTakeThePipeGetsIt(t *testing.T) {
	bin, electron := t.TempDir(), t.TempDir()
	for _, file := range []string{bin + "/chromium", bin + "/playwright", electron + "/editor", electron + "/chrome_100_percent.pak"} {
		if err := os.WriteFile(file, nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+electron)
	for command, want := range map[string]string{
		"chromium --headless a.html":          "chromium --headless a.html PIPE",
		"chromium -- a.html":                  "chromium PIPE -- a.html",
		"timeout -- 5 chromium":               "timeout -- 5 chromium PIPE",
		"editor notes.txt":                    "editor notes.txt PIPE",
		"playwright test --project chromium":  "",
		"chromium --remote-debugging-port=0":  "",
		"chromium --remote-debugging-pipe":    "",
		"chromium --screenshot=a.png a.html":  "",
		"google-chrome --is-not-installed=no": "",
	} {
		args, added := withPipe(strings.Fields(command))
		if got := strings.ReplaceAll(strings.Join(args, " "), "--remote-debugging-pipe", "PIPE"); added != (want != "") || added && got != want {
			t.Errorf("%q became %q (%v), want %q", command, got, added, want)
		}
	}
}
