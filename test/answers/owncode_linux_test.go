package answers

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func compile(t *testing.T, compiler, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "orders")
	harness.Run(t, exec.Command(testenv.Program(t, compiler), append(flags, "-g", "-o", program, "testdata/"+source)...))
	return program
}

// expectLead checks the first line below the malloc heap of an answer or a diff.
func expectLead(t *testing.T, answer, want string) {
	t.Helper()
	lead := regexp.MustCompile(`(?:malloc heap.*|stacks\n.*\n.*─ malloc)\n.*?─ (.*)`).FindStringSubmatch(answer)
	if lead == nil || !strings.HasPrefix(lead[1], want) {
		t.Errorf("%s does not lead\n%s", want, answer)
	}
}

func TestTheProgramsOwnLineLeadsAndTheTableKeepsEveryFrame(t *testing.T) {
	nothing := filepath.Join(t.TempDir(), "nothing.census")
	harness.Memcensus(t, "run", "-q", "--heap", "--heap-interval", "1", "-o", nothing, "--", "sleep", "0.1")
	for _, c := range []struct{ compiler, flag, source, lead, folded string }{
		{"rustc", "-O", "orders.rs", "orders::load_orders (orders.rs:5)", "alloc::alloc::"},
		{"g++", "-O2", "orders.cc", "load_orders (orders.cc:8)", "_M_construct"},
		{"cc", "-O1", "orders.c", "load_orders (orders.c:9)", "xmalloc"},
	} {
		t.Run(c.source, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "orders.census")
			harness.Memcensus(t, "run", "-q", "--heap", "-o", file, "--", compile(t, c.compiler, c.source, c.flag))
			answer := harness.Memcensus(t, "report", file).Stdout
			expectLead(t, answer, c.lead)
			for _, noise := range []string{c.folded, "(observer", "(rounding)", "--heap "} {
				if strings.Contains(answer, noise) {
					t.Errorf("%q is in\n%s", noise, answer)
				}
			}
			harness.Says(t, harness.Memcensus(t, "report", file, "--table", "stacks", "--format", "json").Stdout, c.folded)
			expectLead(t, harness.Memcensus(t, "diff", nothing, file, "--from", "last", "--to", "last").Stdout, c.lead)
		})
	}
}

func TestTheProgramsOwnLineLeadsInAnAllocatorsOwnProfile(t *testing.T) {
	libraries, _ := filepath.Glob("/usr/lib/*/libjemalloc.so.2")
	if len(libraries) == 0 {
		testenv.Unavailable(t, "needs jemalloc")
	}
	command := exec.Command(compile(t, "cc", "orders.c", "-O1"))
	command.Dir, command.Env = t.TempDir(), []string{"LD_PRELOAD=" + libraries[0], "MALLOC_CONF=prof:true,prof_final:true"}
	harness.Run(t, command)
	profiles, _ := filepath.Glob(filepath.Join(command.Dir, "*.heap"))
	expectLead(t, harness.Memcensus(t, append([]string{"report"}, profiles...)...).Stdout, "load_orders (orders.c:9)")
}
