package serve

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const service = "memcensus.control.v1.ControlService/"

var bearer = "Authorization: Bearer " + harness.DaemonToken

// curl returns the body and the status.
func curl(t *testing.T, args ...string) (body, status string) {
	t.Helper()
	output := harness.Run(t, exec.Command(testenv.Program(t, "curl"), append([]string{"-sS", "--noproxy", "*", "-w", "%{http_code}"}, args...)...)).Stdout
	return output[:len(output)-3], output[len(output)-3:]
}

func grpcurl(t *testing.T, daemon *harness.Daemon, call, request string, flags ...string) harness.Result {
	_, address, _ := strings.Cut(daemon.URL, "//")
	return harness.Try(t, exec.Command(testenv.Program(t, testenv.Repo(".tools", "grpcurl", "bin", "grpcurl")), append(flags,
		"-import-path", testenv.Repo("proto"), "-proto", "memcensus/control/v1/control.proto", "-d", request, address, service+call)...))
}

func TestTheCallsOverTheNetwork(t *testing.T) {
	name := `<b>"\` + own("x")
	program := harness.StartStepper(t, name, "10")
	daemon := harness.StartDaemon(t, "--heap", "--interval", "1h", program.PID())
	program.Say("orders 30")
	program.Line()
	post := func(call, request string, flags ...string) (string, string) {
		return curl(t, append(flags, "-H", "Content-Type: application/json", "-d", request, daemon.URL+"/"+service+call)...)
	}
	table := func(table string) harness.Rows {
		var response struct{ Rows harness.Rows }
		daemon.Call("GetTable", fmt.Sprintf(`{"program": %q, "table": %q}`, name, table), &response)
		return response.Rows
	}

	t.Run("curl", func(t *testing.T) {
		for _, c := range [][3]string{
			{"Dump", `{"summaryOnly": true, "maps": "MAPS_MODULES", "pid": ` + program.PID() + `}`, "libc.so"},
			{"Dump", `{}`, `"footprint":"4`},
			{"Track", `{"start": true}`, "ALREADY_RUNNING"},
			{"DumpHeap", `{}`, "NOT_PROFILING"},
			{"DumpHeap", `{"path": "` + t.TempDir() + `"}`, "leave out the path"},
			{"GetCapture", `{"id": 7}`, "not_found"},
			{"GetTable", `{"program": "../..", "table": "ledger"}`, "not_found"},
			{"ListPrograms", `{}`, `"growing":true`},
		} {
			if body, _ := post(c[0], c[1], "-H", bearer); !strings.Contains(strings.ReplaceAll(body, `": `, `":`), c[2]) {
				t.Errorf("%s %s gave %s", c[0], c[1], body)
			}
		}
		harness.Near(t, "the ledger", table("ledger").Sum("bytes"), 40*mib, 5)
		stacks := table("stacks").Where("heap", "malloc")
		harness.Near(t, "the heap profile", stacks.Sum("live_bytes"), 30*mib, 25)
		harness.Says(t, fmt.Sprint(stacks[0]["frames"]), "take_order")
	})
	t.Run("gRPC", func(t *testing.T) {
		var response struct{ Rows harness.Rows }
		harness.Decode(t, grpcurl(t, daemon, "GetTable", fmt.Sprintf(`{"program": %q, "table": "processes"}`, name), "-plaintext", "-H", bearer).Stdout, &response)
		harness.Near(t, "the footprint", response.Rows.Where("process", name).One(t).Int("footprint"), 40*mib, 5)
		harness.Says(t, grpcurl(t, daemon, "Dump", `{}`, "-plaintext").Stderr, "Unauthenticated")
	})
	t.Run("the viewer", func(t *testing.T) {
		page, _ := curl(t, "-u", "anyone:"+harness.DaemonToken, daemon.URL)
		link := regexp.MustCompile(`href="(view/[^"]+)"`).FindStringSubmatch(page)
		if link == nil || strings.Contains(page, name) || !strings.Contains(page, "&lt;b&gt;") {
			t.Fatalf("the list is\n%s", page)
		}
		if status, page := daemon.Get("/" + link[1]); status != http.StatusOK || !strings.Contains(page, "<script") {
			t.Errorf("the viewer gave %d: %.200s", status, page)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		large := writeConfig(t, filepath.Join(t.TempDir(), "large"), `{"name": "%2000000s"}`, "")
		for want, flags := range map[string][]string{
			"401 send the token":     {"-H", "Authorization: Bearer wrong"},
			"403 other sites":        {"-H", bearer, "-H", "Origin: http://localhost:1"},
			"403 of the loopback":    {"-H", bearer, "-H", "Host: example.test"},
			"429 resource_exhausted": {"-H", bearer, "-d", "@" + large},
		} {
			if body, status := post("Mark", "", flags...); status != want[:3] || !strings.Contains(body, want[4:]) {
				t.Errorf("%v gave %s %s", flags, status, body)
			}
		}
		// One curl makes the requests quickly enough.
		flood, _ := curl(t, "-H", bearer, "--json", `{"summaryOnly": true, "detail": "DETAIL_BACKGROUND"}`, daemon.URL+"/"+service+"Dump?[1-100]")
		harness.Says(t, flood, "too many requests")
		if metric(daemon, `memcensus_failures_total{kind="rate_limited"}`) < 1 || strings.Contains(daemon.Errors(), harness.DaemonToken) {
			t.Errorf("the refusals are not counted, or the log has the token:\n%s", daemon.Errors())
		}
	})
}

func TestTLSWithAStoredTokenAndAHeapDump(t *testing.T) {
	dir := harness.Dir(t)
	certificate, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	harness.Run(t, exec.Command(testenv.Program(t, "openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
		"-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key))
	command := exec.Command(testenv.Program(t, "node"), "-e", `console.log("up"); process.stdin.resume()`)
	command.Env = []string{}
	node := harness.Start(t, command)
	node.Line()
	serve := harness.DaemonCommand(t, dir, "--tls-cert", certificate, "--tls-key", key, node.PID())
	serve.Env = []string{}
	program := harness.Start(t, serve)
	daemon := &harness.Daemon{Program: program, URL: program.Line()}
	token, _ := os.ReadFile(filepath.Join(dir, "token"))
	header := "Authorization: Bearer " + strings.TrimSpace(string(token))

	if _, status := curl(t, "--cacert", certificate, "-H", header, daemon.URL+"/metrics"); status != "200" || !strings.HasPrefix(daemon.URL, "https:") {
		t.Errorf("%s gave %s", daemon.URL, status)
	}
	harness.Says(t, grpcurl(t, daemon, "DumpHeap", `{"noWait": true}`, "-cacert", certificate, "-H", header).Stdout, `"id": 1`)
	var response struct{ Capture struct{ Status, Path string } }
	harness.Decode(t, grpcurl(t, daemon, "GetCapture", `{"id": 1, "wait": true}`, "-cacert", certificate, "-H", header).Stdout, &response)
	if filepath.Dir(response.Capture.Path) != filepath.Join(dir, "heap-dumps") {
		t.Fatalf("got %+v", response)
	}
	harness.Says(t, harness.Memcensus(t, "heap", response.Capture.Path).Stdout, "V8 heap")
}
