package secrets

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// folder returns the names below a folder, and what the files hold.
func folder(t *testing.T, dir string) (names, content string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := url.PathUnescape(strings.TrimPrefix(path, dir))
		names += name + "\n"
		if err == nil && !entry.IsDir() {
			content += decodeFile(t, path)
		}
		return err
	}))
	return names, content
}

func awaitMetrics(t *testing.T, daemon *harness.Daemon, programs ...string) (page string) {
	for _, program := range programs {
		harness.Eventually(t, program+" has a series", func() bool {
			_, page = daemon.Get("/metrics")
			return strings.Contains(page, fmt.Sprintf("memcensus_ledger_bytes{path=\"code\",program=%q}", program))
		})
	}
	return page
}

func TestServeNamesProgramsWithoutTheirArguments(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "train.py")
	must(t, os.WriteFile(script, []byte("print(flush=True); input()"), 0o600))
	python := harness.Start(t, exec.Command(testenv.Program(t, "python3"), script, customer, "--password", password))
	python.Line()
	backup := startTitled(t, "backup acme --password="+password)

	daemon := harness.StartDaemon(t, "--interval", "100ms", "--group-by", "program", python.PID(), backup.PID())
	search(t, "the metrics", awaitMetrics(t, daemon, "backup", "python3 train.py"), nil, customer)
	var table any
	daemon.Call("GetTable", `{"program": "backup", "table": "processes"}`, &table)
	search(t, "the API", fmt.Sprint(table), []string{"backup acme --password=***"})
	names, content := folder(t, daemon.Dir)
	search(t, "the folder's names", names, []string{"/backup/", "/python3 train.py/"}, customer)
	search(t, "the recordings", content, []string{customer})

	config := filepath.Join(t.TempDir(), "serve.toml")
	must(t, os.WriteFile(config, []byte("with-arguments = true"), 0o600))
	daemon = harness.StartDaemon(t, "--interval", "100ms", "--group-by", "program", "--config", config, backup.PID())
	search(t, "the metrics with arguments", awaitMetrics(t, daemon, "backup acme --password=***"), nil)
}

func TestAnOldFolderIsMaskedServedAndShipped(t *testing.T) {
	t.Parallel()
	testenv.Program(t, harness.ClickHouseServer)
	shards, err := harness.ConfigureShards(t.TempDir(), 1)
	must(t, err)
	harness.Start(t, shards[0].Command())
	_, err = shards[0].Client(t.Context())
	must(t, err)
	stored := func() (rows string) {
		for _, table := range []string{"dumps", "ledger", "stacks"} {
			rows += harness.Try(t, exec.Command(testenv.Program(t, "curl"), "-sS", "--noproxy", "*", "-u", "writer:"+harness.ClickHousePassword,
				"--data-binary", "SELECT * FROM memcensus."+table, shards[0].URL)).Stdout
		}
		return rows
	}

	dir, title := filepath.Join(harness.Dir(t), "state"), "backup acme --password="+password
	old := filepath.Join(dir, "recordings", url.PathEscape(title), "20200101T000000.000Z.census")
	writeUnmasked(t, old, title)
	export := harness.Command(t, "export", old, "--to", "clickhouse", "-o", shards[0].URL, "--host", "exported")
	export.Env = harness.ClickHouseEnv
	search(t, "the export's message", harness.Run(t, export).Stderr, []string{"of backup on exported"})

	command := harness.DaemonCommand(t, dir, "--interval", "100ms", "--name", "^no such program$", "--clickhouse", shards[0].URL, "--host", "shipped")
	command.Env = append(command.Env, harness.ClickHouseEnv...)
	program := harness.Start(t, command)
	daemon := &harness.Daemon{Program: program, URL: program.Line(), Dir: dir}
	var list, table any
	daemon.Call("ListPrograms", "{}", &list)
	daemon.Call("GetTable", `{"program": "backup acme --password=***", "table": "processes"}`, &table)
	_, index := daemon.Get("/")
	names, _ := folder(t, dir)
	for what, text := range map[string]string{"the list": fmt.Sprint(list), "a table": fmt.Sprint(table), "the index": index, "the folder": names} {
		search(t, what, text, []string{"backup acme --password=***"})
	}
	harness.Eventually(t, "it is shipped", func() bool { return strings.Count(stored(), "shipped\tbackup\t") > 2 })
	search(t, "ClickHouse", stored()+program.Errors(), []string{"exported\tbackup\t", "Perl_grow"}, customer, harness.ClickHousePassword)
}

func TestThePagesAddressesAreMasked(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if r.URL.Path == "/" {
			fmt.Fprintf(w, `<iframe src="/frame?sig=%s&for=%s"></iframe>`, password, customer)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "page.census")
	result := harness.Memcensus(t, "page", server.URL+"/?access_token="+password, "--wait", "10ms", "--method", "isolate", "-o", file, "--format", "json")
	search(t, "the table", result.Stdout+result.Stderr, []string{"access_token=***"})
	search(t, "the recording", decodeFile(t, file), []string{"access_token=***", "sig=***&for=acme"})
}
