package symbols

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// runMapped is runHeap for a program that prints the pid of each of its processes. It removes their maps.
func runMapped(t *testing.T, command ...string) (file, answer string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "r.census")
	result := harness.Memcensus(t, append([]string{"run", "--heap", "-o", file, "--"}, command...)...)
	for pid := range strings.FieldsSeq(result.Stdout) {
		_ = os.Remove("/tmp/perf-" + pid + ".map")
	}
	return file, result.Stderr
}

// bytesUnder returns what the stacks that match a pattern have allocated from malloc in all.
func bytesUnder(t *testing.T, file, pattern string) (sum int64) {
	t.Helper()
	stacks := folded(t, file, "--at", "last", "--value", "total_bytes")
	for _, match := range regexp.MustCompile(`(?m)`+pattern+`.* (\d+)$`).FindAllStringSubmatch(stacks, -1) {
		bytes, _ := strconv.ParseInt(match[1], 10, 64)
		sum += bytes
	}
	if sum == 0 {
		t.Errorf("no stack matches %s:\n%.4000s", pattern, stacks)
	}
	return sum
}

func TestPythonsFunctionsAreNamedOnceUnderPerfInAForkedChildToo(t *testing.T) {
	testenv.EachVersion(t, "Python", func(t *testing.T, version testenv.Version) {
		if version.Number < "3.12" || strings.HasSuffix(version.Number, "t") {
			t.Skip("it has no -X perf, or does not take its memory from malloc")
		}
		file, _ := runMapped(t, version.Dir+"/bin/python3", "-X", "perf", "testdata/shop.py")
		harness.Near(t, "Shop.load", bytesUnder(t, file, `PyEval_EvalCode;(?:_Py\w+;)*<module>;main;serve;Shop\.load;_Py`), 64*harness.MiB, 2)
	})
}

func TestAMapThatIsWrittenAtTheEndIsFoundInAContainerThatHasGone(t *testing.T) {
	testenv.Root(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("the program generates code for x86-64")
	}
	program, file := testenv.CompileC(t, t.TempDir(), "testdata/jit.c"), filepath.Join(t.TempDir(), "r.census")
	run := harness.Start(t, harness.Command(t, "run", "--heap", "--interval", "100ms", "-o", file, "--",
		testenv.Program(t, "unshare"), "--pid", "--fork", "--mount", program))
	run.Line()
	harness.WaitForDump(t, file)
	harness.Says(t, folded(t, file), "main;[generated code] ")
	run.Finish()
	harness.Near(t, "load_orders", bytesUnder(t, file, `;main;load_orders\b`), 32*harness.MiB, 0)
}

func TestNodesFunctionsAreNamedBeneathV8sOwnAllocations(t *testing.T) {
	file, _ := runMapped(t, testenv.Program(t, "node"), "--perf-basic-prof", "--interpreted-frames-native-stack",
		"--no-logfile-per-isolate", "--logfile="+t.TempDir()+"/v8.log", "testdata/shop.js")
	bytesUnder(t, file, `;\(anonymous at shop\.js:1\);loadOrders;`)
}

func TestDotNetIsToldHowToWriteAMapAndThenNamed(t *testing.T) {
	testenv.EachVersion(t, ".NET", func(t *testing.T, version testenv.Version) {
		home, dir := version.Dir+"/lib/dotnet", t.TempDir()
		compilers, _ := filepath.Glob(home + "/sdk/*/Roslyn/bincore/csc.dll")
		libraries, _ := filepath.Glob(home + "/shared/Microsoft.NETCore.App/*")
		args := []string{compilers[0], "testdata/Shop.cs", "-out:" + dir + "/Shop.dll"}
		for _, name := range []string{"System.Private.CoreLib", "System.Runtime", "System.Console"} {
			args = append(args, "-r:"+libraries[0]+"/"+name+".dll")
		}
		tool(t, home+"/dotnet", args...)
		config := `{"runtimeOptions":{"framework":{"name":"Microsoft.NETCore.App","version":"` + filepath.Base(libraries[0]) + `"}}}`
		if err := os.WriteFile(dir+"/Shop.runtimeconfig.json", []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}

		_, answer := runMapped(t, home+"/dotnet", dir+"/Shop.dll")
		harness.Says(t, answer, "started with DOTNET_PerfMapEnabled=3")
		t.Setenv("DOTNET_PerfMapEnabled", "3")
		file, answer := runMapped(t, home+"/dotnet", dir+"/Shop.dll")
		harness.Says(t, answer, "Shop.Orders.Load")
		lacks(t, answer, "DOTNET_PerfMapEnabled")
		harness.Near(t, "Load", bytesUnder(t, file, `;Shop\.Orders\.Main;Shop\.Orders\.Load\b`), 32*harness.MiB, 3)
	})
}
