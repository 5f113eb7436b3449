package cclient

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestTheImplementationServesAnotherFileInEitherLanguage(t *testing.T) {
	t.Parallel()
	const implement = " -c -DMEMCENSUS_IMPLEMENTATION"
	for _, c := range []struct{ name, implementation, program, registered string }{
		{"C++ on C", "gcc -x c -std=c11" + implement, "g++ -x c++", "1"},
		{"after another header", "gcc -x c -include stdio.h" + implement, "gcc -std=c99", "1"},
		{"clang", "clang++ -x c++ -std=c++20 -fno-exceptions" + implement, "clang -std=c99", "1"},
		{"disabled", "gcc -x c -std=c99 -DMEMCENSUS_DISABLE" + implement, "gcc -std=c99", "0"},
		{"another system", "g++ -x c++ -U__linux__" + implement, "g++ -x c++", "0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			source := filepath.Join(dir, "memcensus.c")
			if err := os.WriteFile(source, []byte("#include \"memcensus.h\"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			object := compile(t, c.implementation, filepath.Join(dir, "memcensus.o"), source)
			hello := compile(t, c.program, filepath.Join(dir, "hello"), "testdata/hello.c", "-x", "none", object)
			harness.Says(t, harness.Run(t, exec.Command(hello)).Stdout, "error 0, registered "+c.registered+", lengths 9 5 0")
		})
	}
}

func TestTheSQLiteExampleExplainsItsHeap(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/usr/include/sqlite3.h"); err != nil {
		testenv.Unavailable(t, "needs libsqlite3-dev; `make test` installs it when run as root")
	}
	example := testenv.Repo("examples", "sqlite")
	orders := harness.Start(t, exec.Command(compile(t, plainC, filepath.Join(t.TempDir(), "orders"),
		filepath.Join(example, "main.c"), filepath.Join(example, "sqlite_memory.c"), "-lsqlite3")))
	held, err := strconv.ParseInt(strings.Fields(orders.Line())[2], 10, 64)
	if err != nil {
		t.Fatal(err)
	}

	file, _ := snap(t, orders.PID())
	ledger := harness.Table(t, file, "ledger")
	reported := ledger.Under("malloc/live/sqlite/orders").Sum("bytes")
	harness.Near(t, "what the provider reports, beside SQLite's own total,", reported, held, 3)
	harness.Near(t, "what it reports, beside the kernel's size for malloc,", reported, ledger.Under("malloc").Sum("bytes"), 10)
	if left := nodesOf(t, orders.PID(), "--minimize").Where("path", "sqlite").One(t).Int("size"); left > reported/10 {
		t.Errorf("minimizing leaves %d of %d bytes", left, reported)
	}
	if result := orders.Finish(); result.Code() != 0 {
		t.Errorf("the example ended with status %v:\n%s", result.Status, result.Stderr)
	}
}
