package gpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The stand-in lives for several polls, in which `run` could take it for an orphan.
const standIn = `#!/bin/sh
until [ -s "$0.pid" ]; do sleep 0.02; done
sleep 0.2
cat <<END
GPU 00000000:01:00.0
    Processes
        Process ID          : $(cat "$0.pid")
            Used GPU Memory : 3072 MiB
        Process ID          : 1
            Used GPU Memory : 500 MiB
END
`

func TestDeviceMemoryStandsBesideTheFootprint(t *testing.T) {
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		t.Skip("beside a real driver, nvidia-smi is not asked about a process that has not opened it")
	}
	dir := harness.Dir(t)
	smi, file := filepath.Join(dir, "nvidia-smi"), filepath.Join(dir, "gpu.census")
	if err := os.WriteFile(smi, []byte(standIn), 0o755); err != nil {
		t.Fatal(err)
	}
	withStandIn := func(args ...string) *exec.Cmd {
		command := harness.Command(t, args...)
		command.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
		return command
	}
	run := harness.Start(t, withStandIn("run", "-o", file, "--interval", "100ms", "--", "sh", "-c", `echo $$ >"$0.pid"; echo; read line`, smi))
	run.Line()
	harness.Eventually(t, "a dump has device memory", func() bool {
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", "devices")).Stdout, "vram")
	})
	run.Say("")
	run.Finish()

	row := harness.Table(t, file, "devices").One(t)
	dump := fmt.Sprint(row["dump"])
	if row.Text("device") != "nvidia 00000000:01:00.0" || row.Int("bytes") != 3072*harness.MiB {
		t.Errorf("the devices table has %v", row)
	}
	process := harness.Table(t, file, "processes", "--at", dump).One(t)
	if process.Int("device") != 3072*harness.MiB || process.Int("footprint") > 16*harness.MiB {
		t.Errorf("the process is %v", process)
	}
	if count := harness.Summary(t, file).Int("processes"); count != 1 {
		t.Errorf("the recording has %d processes, so nvidia-smi was counted", count)
	}
	harness.CheckSums(t, file)
	harness.Says(t, harness.Memcensus(t, "report", file, "--at", dump).Stdout, "Beside the footprint: 3.00 GiB of GPU memory")
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "3.00 GiB of GPU memory")
	harness.Says(t, harness.Run(t, withStandIn("doctor")).Stdout, "yes NVIDIA GPU memory")
}
