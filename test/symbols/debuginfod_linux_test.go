package symbols

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// inlinedLine needs the debug file for its place, and that of dwz for its name.
const inlinedLine = "new_order (shop.c:9)"

func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	return harness.Run(t, exec.Command(testenv.Program(t, name), args...)).Stdout
}

// buildShop returns a stripped program, and a folder with its debug file and the file of dwz, as a distribution makes them.
func buildShop(t *testing.T) (program, debugDir string) {
	debugDir = t.TempDir()
	program = testenv.CompileC(t, t.TempDir(), "testdata/shop.c", "-g", "-Wl,--build-id")
	tool(t, "cp", program, program+"2")
	tool(t, "dwz", "-m", debugDir+"/common", "-M", "/absent/common", program, program+"2")
	tool(t, "objcopy", "--only-keep-debug", program, debugDir+"/shop.debug")
	tool(t, "strip", program)
	return program, debugDir
}

// startDebuginfod serves the files in a folder, and returns its URL.
func startDebuginfod(t *testing.T, dir string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()
	command := exec.Command(testenv.Program(t, "debuginfod"), "-p", strconv.Itoa(address.Port), "-d", t.TempDir()+"/db", "-F", dir)
	command.Env = append(os.Environ(), "LD_PRELOAD="+testenv.CompileC(t, t.TempDir(), "testdata/loopback.c", "-shared", "-fPIC"))
	harness.Start(t, command)
	url := "http://" + address.String()
	harness.Eventually(t, "debuginfod has read the files", func() bool {
		return strings.Contains(get(url+"/metrics"), `found_debuginfo_total{source="files"} 2`)
	})
	return url
}

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// useServers names the servers for all that the test starts, and gives it an empty cache.
func useServers(t *testing.T, urls string) (cache string) {
	cache = t.TempDir()
	t.Setenv("DEBUGINFOD_URLS", urls)
	t.Setenv("DEBUGINFOD_CACHE_PATH", cache)
	return cache
}

// silentServer never answers. It counts the requests.
func silentServer(t *testing.T) (string, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL, &requests
}

// runHeap records a command, and returns the file and the answer.
func runHeap(t *testing.T, command ...string) (file, answer string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "r.census")
	return file, harness.Memcensus(t, append([]string{"run", "--heap", "-o", file, "--"}, command...)...).Stderr
}

func folded(t *testing.T, file string, flags ...string) string {
	t.Helper()
	return harness.Memcensus(t, append([]string{"export", file, "--to", "folded", "-o", "-", "--heap-name", "malloc"}, flags...)...).Stdout
}

func lacks(t *testing.T, output, phrase string) {
	t.Helper()
	if strings.Contains(output, phrase) {
		t.Errorf("the output has %q:\n%s", phrase, output)
	}
}

func TestEveryCommandGetsSymbolsFromDebuginfod(t *testing.T) {
	program, debugDir := buildShop(t)
	url := startDebuginfod(t, debugDir)
	earlier, answer := runHeap(t, program)
	harness.Says(t, answer, "shop+0x")
	empty, _ := runHeap(t, "true")

	useServers(t, url)
	_, answer = runHeap(t, program)
	harness.Says(t, answer, inlinedLine)
	lacks(t, answer, "names:")

	for want, args := range map[string][]string{
		inlinedLine:                  {"report", earlier},
		"main;load_orders;new_order": {"export", earlier, "--to", "folded", "-o", "-"},
		"new_order":                  {"diff", empty, earlier, "--table", "stacks", "--format", "json"},
	} {
		useServers(t, url)
		harness.Says(t, harness.Memcensus(t, args...).Stdout, want)
	}

	cache := useServers(t, url)
	viewer := harness.Start(t, harness.Command(t, "view", "--no-open", earlier))
	viewer.Line()
	harness.Says(t, tool(t, "grep", "-rl", "new_order", cache), "debuginfo")

	useServers(t, url)
	named := filepath.Join(t.TempDir(), "named.census")
	harness.Memcensus(t, "export", earlier, "--to", "census", "-o", named)
	useServers(t, "")
	harness.Says(t, harness.Memcensus(t, "report", named).Stdout, inlinedLine)

	useServers(t, url)
	shop, file := harness.Start(t, exec.Command(program, "stay")), filepath.Join(t.TempDir(), "r.census")
	recorder := harness.Start(t, harness.Command(t, "record", "--heap", "--interval", "100ms", "-o", file, shop.PID()))
	harness.WaitForDump(t, file)
	shop.Say("")
	shop.Line()
	shop.Finish()
	harness.Says(t, recorder.Wait().Stderr, inlinedLine)
}

func TestTheCacheIsSharedWithElfutils(t *testing.T) {
	program, debugDir := buildShop(t)
	url := startDebuginfod(t, debugDir)
	silent, requests := silentServer(t)
	file, _ := runHeap(t, program)

	cache := useServers(t, url)
	harness.Memcensus(t, "report", file)
	t.Setenv("DEBUGINFOD_URLS", silent)
	path := strings.TrimSpace(tool(t, "debuginfod-find", "debuginfo", program))
	tool(t, "cmp", path, debugDir+"/shop.debug")
	if !strings.HasPrefix(path, cache) {
		t.Errorf("it is in %s", path)
	}

	useServers(t, url)
	tool(t, "debuginfod-find", "debuginfo", program)
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, inlinedLine) // only the file of dwz is missing
	t.Setenv("DEBUGINFOD_URLS", "")
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, inlinedLine)

	// Each takes the other's word that a file is not to be had.
	unknown := testenv.CompileC(t, t.TempDir(), "testdata/shop.c", "-s", "-Wl,--build-id=0x5b0b5b0b")
	cache = useServers(t, url)
	file, answer := runHeap(t, unknown)
	harness.Says(t, answer, "shop has no symbols, and no server in DEBUGINFOD_URLS has them.")
	t.Setenv("DEBUGINFOD_URLS", silent)
	harness.Says(t, harness.Try(t, exec.Command("debuginfod-find", "debuginfo", unknown)).Stderr, "No such file")

	tool(t, "rm", "-r", cache+"/5b0b5b0b")
	t.Setenv("DEBUGINFOD_URLS", url)
	harness.Try(t, exec.Command("debuginfod-find", "debuginfo", unknown))
	t.Setenv("DEBUGINFOD_URLS", silent)
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "no server in DEBUGINFOD_URLS has them")
	if requests.Load() != 0 {
		t.Errorf("%d requests were made for what the cache knows", requests.Load())
	}
}

func TestASilentServerHoldsUpNothingButTheAnswerAndThatNotForLong(t *testing.T) {
	program, _ := buildShop(t)
	silent, requests := silentServer(t)
	useServers(t, strings.Replace(silent, "//", "//alice:sesame@", 1))
	t.Setenv("DEBUGINFOD_TIMEOUT", "0")
	file := filepath.Join(t.TempDir(), "r.census")
	run := harness.Start(t, harness.Command(t, "run", "--heap", "--interval", "100ms", "-o", file, "--", program, "stay"))
	run.Say("")
	run.Line()
	harness.Eventually(t, "the symbols are asked for", func() bool { return requests.Load() > 0 })
	harness.WaitForDump(t, file)
	result := run.Finish()
	harness.Says(t, result.Stderr, "shop has no symbols, and their download was not finished in time")
	lacks(t, result.Stderr, "sesame")
	if result.Code() != 0 {
		t.Errorf("it ended with %v", result.Status)
	}
}

func TestCtrlCEndsTheWaitAndLosesNothing(t *testing.T) {
	program, _ := buildShop(t)
	silent, _ := silentServer(t)
	useServers(t, silent)
	file := filepath.Join(t.TempDir(), "r.census")
	for _, args := range []string{"run --heap -o " + file + " -- " + program, "report " + file} {
		terminal := harness.OpenTerminal(t, "trap : INT; "+harness.Binary(t)+" "+args)
		terminal.Shows(`^fetching symbols: \S+; Ctrl-C skips`)
		harness.Says(t, terminal.Press("C-c").Shows("it exited with 0"), "their download was interrupted")
	}
	useServers(t, "")
	harness.Says(t, folded(t, file), " "+strconv.Itoa(32*harness.MiB))
}

func TestNothingIsAskedForAProgramWithLinesOrATableWithoutStacks(t *testing.T) {
	var asked atomic.Value
	asked.Store("")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "5b0b5b0b") {
			asked.Store(r.URL.Path)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	const id = "-Wl,--build-id=0x5b0b5b0b"
	stripped, _ := runHeap(t, testenv.CompileC(t, t.TempDir(), "testdata/shop.c", "-s", id))
	useServers(t, server.URL)
	harness.Table(t, stripped, "ledger")
	program := testenv.CompileC(t, t.TempDir(), "testdata/shop.c", "-g", id)
	file, _ := runHeap(t, program)
	tool(t, "rm", program)
	harness.Memcensus(t, "report", file)
	if asked.Load() != "" {
		t.Errorf("%s was asked for", asked.Load())
	}
	if harness.Memcensus(t, "report", stripped); asked.Load() == "" {
		t.Error("the stripped program's symbols were not asked for")
	}
}

func TestAdviceFitsTheBinaryAndIsNotRepeatedOnceFollowed(t *testing.T) {
	program, debugDir := buildShop(t)
	file, answer := runHeap(t, program)
	harness.Says(t, answer, "Build it with -g and do not strip it")
	harness.Says(t, answer, "memcensus report "+file+" --debug-dir DIR")
	lacks(t, harness.Memcensus(t, "report", file, "--debug-dir", debugDir).Stdout, "names:")
	harness.Says(t, harness.Memcensus(t, "report", file, "--debug-dir", t.TempDir()).Stdout, "No file in --debug-dir has them")

	if release, _ := os.ReadFile("/etc/os-release"); !strings.Contains(string(release), "\nID=debian\n") {
		t.Skip("the rest is about Debian's packages")
	}
	file, _ = runHeap(t, "dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=2")
	answer = harness.Memcensus(t, "report", file).Stdout
	harness.Says(t, answer, "`apt install coreutils-dbgsym="+tool(t, "dpkg-query", "-Wf", "${Version}", "coreutils")+"`")
	harness.Says(t, answer, "DEBUGINFOD_URLS=https://debuginfod.debian.net memcensus report "+file)
}
