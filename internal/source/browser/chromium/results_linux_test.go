package chromium

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

func TestChromeOnItsDefaultProfileIsToldWhatItNeeds(t *testing.T) {
	for line, want := range map[string]bool{
		"chrome --remote-debugging-pipe":                        true,
		"chrome --remote-debugging-pipe --user-data-dir=/tmp/p": false,
		"chrome --remote-debugging-pipe --headless=new":         false,
		"chromium --remote-debugging-pipe":                      false,
	} {
		args := strings.Fields(line)
		proc := model.ProcessInfo{ID: 1, Name: args[0], Args: args}
		g := group{&browser{proc: proc}, []source.Member{{Subject: source.Subject{Proc: proc}}}}
		if text := g.fail(errLate)[1].Problems[0].Text; strings.Contains(text, "--user-data-dir") != want {
			t.Errorf("%s is told: %s", line, text)
		}
	}
}
