package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// lisp declares a runtime of which the detector has never heard.
func lisp(isCollected bool) model.Heaps {
	return model.Heaps{{
		Name: "lisp", Objects: []string{"cells"}, Collected: isCollected,
		Parts:         []model.Part{{Path: "spare", Role: model.RoleFree}},
		ProfileAdvice: "call (room t)", LibraryFrames: `cons$`, RuntimeFrames: `(`,
	}}
}

func TestADeclaredHeapIsJudgedByItsRoles(t *testing.T) {
	full := []model.Event{{Time: 80 * time.Second, Proc: 1, Kind: model.EventGC, Name: "sweep"}}
	for name, c := range map[string]struct {
		isCollected bool
		events      []model.Event
		grows, want string
	}{
		"objects without a collector":  {false, nil, "lisp/cells", "lisp/cells"},
		"objects that outlast a sweep": {true, full, "lisp/cells/old", "lisp/cells/old"},
		"objects that may be garbage":  {true, nil, "lisp/cells/old", ""},
		"spare room":                   {true, full, "lisp/spare", ""},
	} {
		report := plot{dumps: 100, events: c.events, process: func(_ model.ProcessID, second int) model.ProcessSample {
			p := holding(20+float64(second), sized("lisp/cells/constants", 1), sized(c.grows, 10+float64(second)))
			p.Heaps = lisp(c.isCollected)
			return p
		}}.judge(t)
		switch {
		case c.want == "" && len(report.Leaks) == 0:
		case c.want == "" || len(report.Leaks) != 1:
			t.Errorf("%s: got %+v", name, report.Leaks)
		case !model.Under(report.Leaks[0].Growth.Path, c.want) ||
			!strings.HasSuffix(report.Leaks[0].Text, "; call (room t)"):
			t.Errorf("%s: got %s", name, report.Leaks[0].Text)
		}
	}
}

func TestFramePatternsAreDeclaredAndABrokenOneIsLeftOut(t *testing.T) {
	rules := newFrameRules(lisp(true))
	names, stack := []string{"main", "consume", "cons", "0x12"}, &model.Stack{}
	for _, name := range names {
		stack.Frames = append(stack.Frames, &model.Frame{Lines: []model.Line{{Function: name}}})
	}
	rules.note("lisp", stack, 0, 1)
	if got := describeCalls(rules.blame("lisp", names, 0)); got != "consume ‹ main" {
		t.Errorf("the stack is described as %q", got)
	}
	if rules.IsDeclaredRuntime("(") {
		t.Error("a pattern that does not compile matches")
	}
}
