package live

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func socketOf(recorder *harness.Program) string {
	return fmt.Sprintf("/tmp/memcensus-%d/%s.sock", os.Geteuid(), recorder.PID())
}

func waitForRecorder(t *testing.T, recorder *harness.Program) {
	t.Helper()
	harness.Eventually(t, "the recorder has its first dump", func() bool {
		status := harness.Try(t, harness.Command(t, "ctl", "--recorder", socketOf(recorder), "status"))
		return status.Code() == 0 && !strings.Contains(status.Stdout, " 0 dumps")
	})
}

func TestCtlFindsItsOwnRecorderAmongSeveral(t *testing.T) {
	script := `read -r line; env -i "$0" ctl mark "$1" && env -i "$0" ctl dump`
	files := []string{newFile(t), newFile(t)}
	launched := harness.Start(t, harness.Command(t, "run", "-o", files[0], "sh", "-c", script, harness.Binary(t), "mark 0"))
	watched := harness.Start(t, exec.Command("sh", "-c", script, harness.Binary(t), "mark 1"))
	watcher := harness.Start(t, harness.Command(t, "record", "-o", files[1], watched.PID()))
	waitForRecorder(t, launched)
	waitForRecorder(t, watcher)
	if outside := harness.Try(t, harness.Command(t, "ctl", "status")); outside.Code() != 1 || !strings.Contains(outside.Stderr, "--recorder") {
		t.Errorf("from outside, ctl guessed: %+v", outside)
	}

	for i, pair := range [][2]*harness.Program{{launched, launched}, {watched, watcher}} {
		pair[0].Say("")
		id := number(t, strings.Fields(pair[0].Line())[1])
		pair[1].Wait()
		if mark := harness.Table(t, files[i], "events").Where("kind", "mark").One(t); mark.Text("name") != fmt.Sprint("mark ", i) {
			t.Errorf("recorder %d got %v", i, mark)
		}
		// ctl itself is no part of the footprint.
		if dump := harness.Table(t, files[i], "dumps").Where("trigger", "explicit").One(t); dump.Int("dump") != int64(id) || dump.Int("processes") != 1 {
			t.Errorf("ctl said dump %d, and the file has %v", id, dump)
		}
		if _, err := os.Stat(socketOf(pair[1])); err == nil {
			t.Error("the socket was left behind")
		}
	}
}

func TestExplicitRequestsAreNeverDropped(t *testing.T) {
	file := newFile(t)
	recorder := harness.Start(t, harness.Command(t, "run", "--interval", "5ms", "-o", file, harness.Workload(t, "hardcase.c"), "plain"))
	recorder.Line()
	var requests sync.WaitGroup
	answers := make([][]byte, 20)
	for i := range answers {
		request := harness.Command(t, "ctl", "--recorder", recorder.PID(), "dump")
		requests.Go(func() { answers[i], _ = request.Output() })
	}
	requests.Wait()
	recorder.Finish()
	explicit := harness.Table(t, file, "dumps").Where("trigger", "explicit")
	for _, dump := range explicit {
		harness.Says(t, fmt.Sprintf("%s", answers), fmt.Sprintf("dump %d at", dump.Int("dump")))
	}
	if len(explicit) != len(answers) {
		t.Errorf("%d requests gave %d dumps", len(answers), len(explicit))
	}
}

func TestWhatARequestCanChoose(t *testing.T) {
	file := newFile(t)
	first, second := ready(t, hardcase(t, "plain")), ready(t, hardcase(t, "nothing"))
	recorder := harness.Start(t, harness.Command(t, "record", "--interval", "1h", "-o", file, first, second))
	waitForRecorder(t, recorder)
	ctl := func(args ...string) harness.Result {
		return harness.Try(t, harness.Command(t, append([]string{"ctl", "--recorder", recorder.PID()}, args...)...))
	}
	dump := func(args ...string) string {
		return strings.Fields(ctl(append([]string{"dump"}, args...)...).Stdout)[1]
	}

	harness.Says(t, ctl("dump", "--summary-only").Stdout, "summary at")
	if explicit := harness.Table(t, file, "dumps").Where("trigger", "explicit"); len(explicit) != 0 {
		t.Errorf("a summary was stored: %v", explicit)
	}
	harness.Table(t, file, "processes", "--at", dump("--pid", second)).Where("process", "hardcase").One(t)
	if maps := harness.Table(t, file, "maps", "--at", dump("--maps", "none")); len(maps) != 0 {
		t.Errorf("--maps none kept %v", maps)
	}
	at := dump("--maps", "modules")
	if maps := harness.Table(t, file, "maps", "--at", at); len(maps) == 0 || len(maps.Where("category", "code")) != len(maps) {
		t.Errorf("--maps modules kept %v", maps)
	}
	harness.Near(t, "the ledger of a dump with modules only", harness.Table(t, file, "ledger", "--at", at).Under("anonymous").Sum("bytes"), size, 2)
	// A background dump in a recording builds on the last deep one.
	harness.Near(t, "a background dump", harness.Table(t, file, "processes", "--at", dump("--detail", "background")).Sum("footprint"), size, 2)
	harness.Says(t, ctl("dump", "--pid", "4194304").Stderr, "is not a running process of this recording")
	harness.Says(t, ctl("track", "start").Stderr, "run --heap")
	harness.CheckSums(t, file)
}

func TestTheSocketSpeaksPlainJSONToItsOwnUserOnly(t *testing.T) {
	recorder := harness.Start(t, harness.Command(t, "run", "-o", newFile(t), harness.Workload(t, "hardcase.c"), "plain"))
	recorder.Line()
	curl := func(body string) *exec.Cmd {
		return exec.Command(testenv.Program(t, "curl"), "-sS", "--unix-socket", socketOf(recorder), "--json", body, "http://localhost/memcensus.control.v1.ControlService/Dump")
	}
	var response struct {
		Footprint int64 `json:",string"`
		Complete  bool
		Processes []struct{ Maps []struct{ Category string } }
	}
	harness.Decode(t, harness.Run(t, curl(`{"summaryOnly": true, "maps": "MAPS_ALL"}`)).Stdout, &response)
	harness.Near(t, "the footprint", response.Footprint, size, 2)
	if !response.Complete || len(response.Processes[0].Maps) < 10 {
		t.Errorf("the response is %+v", response)
	}
	harness.Says(t, harness.Run(t, curl(`{"pid": "garbage`)).Stdout, "invalid_argument")

	testenv.Root(t)
	if stranger := harness.Try(t, harness.Unprivileged(curl("{}"))); stranger.Code() == 0 {
		t.Errorf("another user got %q", stranger.Stdout)
	}
}

func TestAnonymizingKeepsFiguresAndDropsSecrets(t *testing.T) {
	dir := filepath.Join(diskDir(t), "secret-folder")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	pid := ready(t, hardcase(t, "read_file", filled(t, filepath.Join(dir, "data")), "https://secret.example/"))
	plain, live, afterwards := snap(t, pid).file, snap(t, "--anonymize", pid).file, newFile(t)
	harness.Memcensus(t, "export", plain, "--to", "census", "--anonymize", "-o", afterwards)
	everything := func(file string) (all string) {
		for _, name := range []string{"summary", "processes", "maps", "shared", "cgroup", "events"} {
			all += fmt.Sprint(harness.Table(t, file, name))
		}
		return all
	}
	if !strings.Contains(everything(plain), "secret") || strings.Contains(everything(live)+everything(afterwards), "secret") {
		t.Errorf("a secret survives in %s%s", everything(live), everything(afterwards))
	}
	if before, after := harness.Table(t, plain, "ledger"), harness.Table(t, afterwards, "ledger"); fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("the ledger changed from %v to %v", before, after)
	}
	nameIn := func(file string) string {
		return harness.Table(t, file, "maps").Where("size", size).One(t).Text("path")
	}
	if nameIn(live) != nameIn(afterwards) {
		t.Errorf("one file became %q and %q", nameIn(live), nameIn(afterwards))
	}
	if stripped := nameIn(snap(t, "--strip-paths", pid).file); stripped != "data" {
		t.Errorf("--strip-paths gives %q", stripped)
	}
}
