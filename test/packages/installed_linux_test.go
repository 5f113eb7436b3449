package packages

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// build runs a step that may compile everything, for which harness.Run lacks the timeout.
func build(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// pathOf returns a PATH that has only the given programs.
func pathOf(t *testing.T, programs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, program := range programs {
		if err := os.Symlink(program, filepath.Join(dir, filepath.Base(program))); err != nil {
			t.Fatal(err)
		}
	}
	return "PATH=" + dir
}

func readFile(t *testing.T, elements ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(elements...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// checkInstalled uses a binary in an empty folder, with no program on its PATH.
func checkInstalled(t *testing.T, binary, version string) {
	t.Helper()
	home := t.TempDir()
	memcensus := func(args ...string) *exec.Cmd {
		command := exec.Command(binary, args...)
		command.Dir, command.Env = home, []string{pathOf(t), "HOME=" + home}
		return command
	}
	harness.Says(t, harness.Run(t, memcensus("--version")).Stdout, fmt.Sprintf("memcensus version %s (go", version))

	if runtime.GOARCH != "amd64" {
		t.Skip("the heap profiler needs x86-64")
	}
	hoard := testenv.CompileC(t, t.TempDir(), "testdata/hoard.c")
	harness.Says(t, harness.Run(t, memcensus("run", "--heap", "--heap-interval", "0", "-o", "hoard.census", "--", hoard)).Stderr, "hoard")
	var stacks harness.Rows
	harness.Decode(t, harness.Run(t, memcensus("report", "hoard.census", "--table", "stacks", "--at", "last", "--format", "json")).Stdout, &stacks)
	var held int64
	for _, row := range stacks {
		if strings.HasSuffix(fmt.Sprint(row["frames"]), "main hoard]") {
			held += row.Int("live_bytes")
		}
	}
	if held != 3*harness.MiB {
		t.Errorf("hoard() holds %d bytes, want 3 MiB: %v", held, stacks)
	}

	address := regexp.MustCompile(`http://\S+`).FindString(harness.Start(t, memcensus("view", "--no-open", "hoard.census")).Line())
	harness.Says(t, fetch(t, address), `<script src="viewer.js">`)
	for _, name := range []string{"viewer.js", "viewer.css"} {
		if fetch(t, address+name) != readFile(t, testenv.Repo("internal/present/web/static", name)) {
			t.Errorf("%s is not the one in the repository", name)
		}
	}
	harness.Says(t, fetch(t, address+"api/flame"), `"hoard"`)
}

func fetch(t *testing.T, address string) string {
	t.Helper()
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s, %v", address, response.Status, err)
	}
	return string(body)
}
