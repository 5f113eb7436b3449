package fragmentation

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestLeakAndFragmentationAreToldApart(t *testing.T) {
	oracle := newOracle(t)
	for _, shape := range []struct {
		mode       string
		fragmented bool
	}{{"leak", false}, {"frag", true}, {"trim", false}, {"arenas", true}} {
		t.Run(shape.mode, func(t *testing.T) {
			pid := start(t, oracle.env(), harness.Workload(t, "heapshape.c"), shape.mode).Process.Pid
			s := snap(t, pid)
			glibc := oracle.ask(t, pid)
			s.agreesWith(glibc)
			harness.CheckSums(t, s.file)
			harness.Near(t, "the ledger's malloc/live", s.table("ledger").Under("malloc/live").Sum("bytes"), glibc.Live, 0.1)
			if rest := s.table("ledger").Where("path", "malloc/(unattributed)").Sum("bytes"); rest > 64<<10 {
				t.Errorf("%d bytes of malloc are unattributed", rest)
			}
			if !shape.fragmented {
				if found := s.findings(); len(found) > 0 {
					t.Errorf("found %v", found)
				}
				return
			}
			harness.Near(t, "the finding", s.findings().One(t).Int("bytes"), glibc.Trimmed, 1)
			harness.Says(t, s.answer, "252 MiB free but resident. That is fragmentation, not a leak; malloc_trim would return 2")
		})
	}
}

func TestHeapThatWasGivenBackIsNotMentioned(t *testing.T) {
	s := snap(t, start(t, nil, harness.Workload(t, "heapshape.c"), "spike").Process.Pid)
	if nodes, found := s.table("nodes"), s.findings(); len(nodes)+len(found) > 0 {
		t.Errorf("got the nodes %v and the findings %v; want none", nodes, found)
	}
}

func TestEveryKindOfChunkIsCounted(t *testing.T) {
	oracle, heaps := newOracle(t), compile(t, "heaps.c")
	for _, steps := range []string{"fastbins", "long-arena", "mmapped", "untouched", "long-arena mmapped frag fastbins"} {
		t.Run(steps, func(t *testing.T) {
			pid := start(t, oracle.env(), heaps, strings.Fields(steps)...).Process.Pid
			s := snap(t, pid)
			s.agreesWith(oracle.ask(t, pid))
		})
	}
}

func TestStaticAndTunedProgramsAreWalked(t *testing.T) {
	for name, program := range map[string]*harness.Program{
		"static": start(t, nil, compile(t, "heaps.c", "-static"), "frag"),
		"no PIE": start(t, nil, compile(t, "heaps.c", "-no-pie"), "fastbins"),
		"tuned":  start(t, []string{"MALLOC_MMAP_MAX_=0"}, compile(t, "heaps.c"), "frag"),
	} {
		harness.Near(t, name+": the finding", snap(t, program.Process.Pid).findings().One(t).Int("bytes"), 29*mib, 5)
	}
}

// Every other block of 64 KiB or so is freed. Python takes those from malloc.
const pythonHoles = `
import sys
blocks = [bytes([i % 251]) * (60000 + i % 9000) for i in range(2000)]
index = {str(i): i for i in range(100000)}
del blocks[::2]
print("ready", flush=True)
sys.stdin.read()
`

func TestPython(t *testing.T) {
	oracle := newOracle(t)
	for _, allocator := range []string{"pymalloc", "malloc"} {
		pid := start(t, append(oracle.env(), "PYTHONMALLOC="+allocator), testenv.Program(t, "/usr/bin/python3"), "-c", pythonHoles).Process.Pid
		waitUntilAsleep(t, pid)
		s := snap(t, pid)
		glibc := oracle.ask(t, pid)
		s.agreesWith(glibc)
		harness.Near(t, "the finding", s.findings().One(t).Int("bytes"), glibc.Trimmed, 1)
	}
}

func TestPostgreSQL(t *testing.T) {
	oracle := newOracle(t)
	harness.Binary(t) // so that the compiler does not run with the oracle
	for _, setting := range oracle.env() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	session := harness.Start(t, harness.StartPostgres(t, "jit=off").Client())
	session.Say(`do $$ begin for i in 1..3000 loop execute format('prepare p%s as select * from pg_class where relpages = %s', i, i); end loop; end $$;`)
	session.Say(`do $$ begin for i in 1..3000 loop if i % 20 > 0 then execute format('deallocate p%s', i); end if; end loop; end $$;`)
	session.Say("select pg_backend_pid();")
	pid, err := strconv.Atoi(session.Line())
	if err != nil {
		t.Fatal(err)
	}
	waitUntilAsleep(t, pid)
	s := snap(t, pid)
	glibc := oracle.ask(t, pid)
	s.agreesWith(glibc)
	harness.Near(t, "the finding", s.findings().One(t).Int("bytes"), glibc.Trimmed, 1)
}

// waitUntilAsleep lets a program finish what follows its last output.
func waitUntilAsleep(t *testing.T, pid int) {
	t.Helper()
	harness.Eventually(t, "the program sleeps", func() bool {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return strings.Contains(string(stat), ") S ")
	})
}
