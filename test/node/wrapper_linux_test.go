package node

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

func TestAWrappersPIDStandsForItsProgram(t *testing.T) {
	dir := t.TempDir()
	script := testenv.Program(t, "node") + ` --inspect-port=0 -e 'console.log(process.pid); process.stdin.resume()'; true`
	manifest := `{"scripts": {"start": ` + strconv.Quote(script) + `}}`
	if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte(manifest), 0o644); err != nil {
		t.Fatal(err)
	}
	for name, args := range map[string][]string{"sh": {"-c", script}, "npm": {"start", "--silent", "--no-update-notifier"}} {
		t.Run(name, func(t *testing.T) {
			command := exec.Command(testenv.Program(t, name), args...)
			command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
			wrapper := harness.Start(t, command)
			pid, out := wrapper.Line(), t.TempDir()
			said := harness.Memcensus(t, "heap", wrapper.PID(), "-o", out).Stderr
			harness.Says(t, said, "(pid "+pid+"), which pid "+wrapper.PID()+" has started")
			if files, _ := os.ReadDir(out); len(files) != 1 || !strings.Contains(files[0].Name(), pid) {
				t.Errorf("the dump of %s is %v", pid, files)
			}
			wrapper.Finish()
		})
	}
}
