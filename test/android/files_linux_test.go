package android

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const kiB = 1 << 10

func sample(t *testing.T, name string) string { return testenv.Shared(t, "managed/data/"+name) }

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// recentUsage is the App Summary that the device printed, in KiB.
var recentUsage = map[string]int64{
	"java": 69716, "native": 80824, "code": 30304, "stack": 2072, "graphics": 57172, "others": 72624,
	"total": 312712, "system": 25078, "total_pss": 337790,
}

func checkUsage(t *testing.T, row harness.Row, want map[string]int64) {
	t.Helper()
	for column, figure := range want {
		if row[column] == nil || row.Int(column) != figure*kiB {
			t.Errorf("%s is %v bytes, want %d", column, row[column], figure*kiB)
		}
	}
}

func TestUsageEqualsTheAppSummaryAlsoWhereThatIsCutOff(t *testing.T) {
	for name, want := range map[string]map[string]int64{
		"meminfo-recent.txt": recentUsage,
		"meminfo-android-6.0.txt": {
			"java": 17976, "native": 24240, "code": 33748, "stack": 1316, "graphics": 40829, "others": 17932, "system": 9950, "total_pss": 145991,
		},
	} {
		checkUsage(t, harness.Table(t, sample(t, name), "usage").One(t), want)
		table, _, _ := bytes.Cut(read(t, sample(t, name)), []byte("App Summary"))
		fromOldADB := write(t, filepath.Join(t.TempDir(), name), bytes.ReplaceAll(table, []byte("\n"), []byte("\r\r\n")))
		checkUsage(t, harness.Table(t, fromOldADB, "usage").One(t), want)
		harness.CheckSums(t, sample(t, name))
	}
}

func TestVersionsWithoutASummaryAreRead(t *testing.T) {
	old := harness.Table(t, sample(t, "meminfo-android-4.3.txt"), "usage").One(t)
	checkUsage(t, old, map[string]int64{"java": 11916, "native": 24, "code": 632, "total": 25960, "total_pss": 28929})
	if old["stack"] != nil || old["graphics"] != nil {
		t.Errorf("Android 4.3 does not tell stacks or graphics, but got %v", old)
	}
	newer := sample(t, "meminfo-android-4.4.txt")
	checkUsage(t, harness.Table(t, newer, "usage").One(t), map[string]int64{"java": 22764, "stack": 272, "total": 36396 + 5372, "total_pss": 44563})
	if views := harness.Table(t, newer, "nodes").Where("path", "objects/Views").One(t); views.Int("size") != 690 {
		t.Errorf("got %v, want 690 views", views)
	}
	harness.CheckSums(t, newer)
}

func TestAndroidsMappingsGiveWhatDumpsysPrinted(t *testing.T) {
	file := sample(t, "meminfo-recent.smaps.gz")
	want := map[string]int64{"graphics": 1908} // the driver's own memory is in no mapping
	for _, column := range []string{"java", "native", "code", "stack", "others"} {
		want[column] = recentUsage[column]
	}
	checkUsage(t, harness.Table(t, file, "usage").One(t), want)
	harness.CheckSums(t, file)
}

func TestALogOfCallsIsATimelineAndACutOneKeepsItsWholeTables(t *testing.T) {
	first := read(t, sample(t, "meminfo-recent.txt"))
	later := bytes.Replace(first, []byte("Realtime: 766707569"), []byte("Realtime: 766712569"), 1)
	file := write(t, filepath.Join(t.TempDir(), "log"), bytes.Join([][]byte{first, later, later[:900]}, nil))
	if summary := harness.Summary(t, file); summary.Int("dumps") != 2 || summary.Int("duration") != 5 || summary["complete"] != false {
		t.Errorf("got %v, want two dumps 5 s apart, and not complete", summary)
	}
	harness.Says(t, harness.Memcensus(t, "report", file).Stderr, "cut or damaged")
}

func TestFilesWithoutFiguresSayWhatToSave(t *testing.T) {
	for content, advice := range map[string]string{
		"Applications Memory Usage (in Kilobytes):\nUptime: 1 Realtime: 1\n\nTotal PSS by process:\n": "dumpsys meminfo PACKAGE",
		"No process found for: com.example.app\n":                                                     "start the app",
		string(read(t, "/proc/self/maps")):                                                            "smaps, not maps",
	} {
		result := harness.Try(t, harness.Command(t, "report", write(t, filepath.Join(t.TempDir(), "file"), []byte(content))))
		harness.Says(t, result.Stderr, advice)
		if result.Code() != 1 {
			t.Errorf("exit code %d, want 1", result.Code())
		}
	}
}

// startHolder starts a program that holds 64 MiB from malloc and 4 MiB of stack.
func startHolder(t *testing.T) int {
	t.Helper()
	command := exec.Command(testenv.CompileC(t, t.TempDir(), "testdata/holder.c"))
	ready, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return command.Process.Pid
}

func TestLinuxProcessesHaveUsageLiveAndFromACopyOfSmaps(t *testing.T) {
	pid, dir := startHolder(t), t.TempDir()
	live := filepath.Join(dir, "live.census")
	harness.Memcensus(t, "snap", strconv.Itoa(pid), "-o", live)
	smaps := read(t, fmt.Sprintf("/proc/%d/smaps", pid))
	copied := write(t, filepath.Join(dir, "smaps"), smaps)

	for _, file := range []string{live, copied} {
		usage := harness.Table(t, file, "usage").One(t)
		harness.Near(t, "native", usage.Int("native"), 64*harness.MiB, 2)
		harness.Near(t, "stack", usage.Int("stack"), 4*harness.MiB, 2)
		footprint := harness.Table(t, file, "processes").One(t).Int("footprint")
		if usage.Int("total") != footprint || usage.Int("java") != 0 || usage.Int("code") == 0 || usage.Text("process") != "holder" {
			t.Errorf("%s: got %v for a footprint of %d", file, usage, footprint)
		}
	}

	rollup := write(t, filepath.Join(dir, "rollup"), read(t, fmt.Sprintf("/proc/%d/smaps_rollup", pid)))
	harness.Near(t, "the rollup's footprint", harness.Summary(t, rollup).Int("peak_footprint"), 68*harness.MiB, 2)
	joined := write(t, filepath.Join(dir, "joined"), bytes.Repeat(smaps, 2))
	harness.Near(t, "two joined copies", harness.Summary(t, joined).Int("peak_footprint"), 2*68*harness.MiB, 2)
	cut := write(t, filepath.Join(dir, "cut"), smaps[:strings.Index(string(smaps), "[stack]")+60])
	harness.Says(t, harness.Memcensus(t, "report", cut).Stderr, "cut short")
	if harness.Summary(t, joined)["complete"] != true {
		t.Error("whole copies count as incomplete")
	}
}
