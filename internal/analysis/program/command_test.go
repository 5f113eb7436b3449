package program

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestOnlyTheProgramAndItsScriptAreShared(t *testing.T) {
	// "¦" stands between arguments.
	for _, c := range []struct{ name, args, command, label string }{
		{"make", "/usr/bin/make¦-j8¦deploy", "make", ""},
		{"python3", "python3¦-u¦-W¦ignore¦/srv/train.py¦--data¦acme", "python3 train.py", ""},
		{"python3.12", "/v/bin/python3.12¦-m¦http.server¦8000", "python3.12 -m http.server", ""},
		{"python", "python¦-mcompileall¦acme", "python -m compileall", ""},
		{"python3", "python3¦-Ic¦acme", "python3", ""},
		{"python3", "python3¦-¦acme", "python3", ""},
		{"gunicorn", "/usr/bin/python3¦/usr/bin/gunicorn¦acme:app", "python3 gunicorn", "gunicorn"},
		{"java", "java¦-Xmx2g¦-Dcustomer=acme¦-jar¦/opt/shop.jar¦acme", "java -jar shop.jar", ""},
		{"java", "java¦-ea¦-cp¦acme.jar¦--add-opens¦a/b=c¦@acme¦com.shop.Main¦acme", "java com.shop.Main", ""},
		{"node", "node¦--max-old-space-size=512¦-r¦acme.js¦--expose-gc¦server.js¦acme", "node server.js", ""},
		{"node", "node¦--new-option¦acme¦server.js", "node", ""},
		{"node", "node¦-e¦acme", "node", ""},
		{"node", "node¦--eval=1¦acme", "node", ""},
		{"deno", "deno¦run¦https://h/a.ts?to=acme/x.ts", "deno", ""},
		{"perl", "perl¦-Mstrict¦-lane¦acme", "perl", ""},
		{"perl", "perl¦-Mstrict¦-w¦job.pl¦acme", "perl job.pl", ""},
		{"bash", "bash¦-euo¦pipefail¦-c¦acme", "bash", ""},
		{"bash", "bash¦-euo¦pipefail¦deploy.sh¦acme", "bash deploy.sh", ""},
		{"sh", "/bin/sh¦-ec¦acme", "sh", ""},
		{"my app", "/opt/My App/my app¦acme", "my app", ""},
		{"a -b", "/opt/a -b¦acme", "a -b", ""},
		{"app", "/opt/My App/app --type=renderer --user-data-dir=/acme/app", "app", ""},
		{"Web Content", "/usr/lib/firefox/firefox¦-contentproc¦acme", "firefox", "Web Content"},
		{"backup --password=***", "backup --password=***", "backup", ""},
		{"backup acme", "backup acme", "backup", ""},
		{"job[acme]", "job[acme]", "job", ""},
		{"backup acme/a b", "backup acme/a b", "backup", ""},
		{"postgres", "postgres: acme shop [local] idle", "postgres", ""},
		{"postgres: acme ", "postgres: acme shop [local] idle", "postgres", ""},
		{"postgres", "postgres: 15/main: background writer", "postgres: background writer", "postgres"},
		{"gunicorn: worke", "gunicorn: worker [acme:app]", "gunicorn: worker", ""},
		{"sync --to acme", "python3¦sync.py", "python3 sync.py", "sync"},
	} {
		proc := &model.ProcessInfo{Name: c.name, Args: strings.Split(c.args, "¦")}
		if c.label == "" {
			c.label = c.command
		}
		command, label := strings.Join(ShortCommand(proc.Name, proc.Args), " "), Label(proc, false)
		if command != c.command || label != c.label {
			t.Errorf("%s gave %q and %q, want %q and %q", c.args, command, label, c.command, c.label)
		}
	}
}

func TestTheNamesOfImportedProcessesAreNoTitles(t *testing.T) {
	for _, name := range []string{"GPU Process", "Service: network.mojom.NetworkService", "webIsolated=https://a.org (pid 3)", "com.shop:remote"} {
		if got := ShortName(&model.ProcessInfo{Name: name}); got != name {
			t.Errorf("%q became %q", name, got)
		}
	}
}

func TestATitleGoesWhereverItIsRepeated(t *testing.T) {
	var memory model.Memory
	_ = memory.Begin(model.Info{Target: "job for acme"})
	memory.Proc(model.ProcessInfo{ID: 1, Name: "job for acme", Args: []string{"job for acme"}})
	memory.Proc(model.ProcessInfo{ID: 2, Name: "app", Type: "acme", Args: []string{"app", "--type=acme"}})
	memory.Dump(&model.Dump{Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{
		Problems: []model.Problem{{Text: "job for acme did not answer"}},
		Profiles: []model.Profile{{Samples: []model.Sample{{Thread: "job for others"}, {Thread: "io pool 1"}}}},
	}}}}, model.Totals{})
	shared := WithoutArguments(&memory.Recording)
	dump, _ := shared.Load(0)
	report := dump.Processes[0].Report
	got := strings.Join([]string{
		shared.Info.Target, shared.Proc(2).Role(), report.Problems[0].Text, report.Profiles[0].Samples[0].Thread, report.Profiles[0].Samples[1].Thread,
	}, "|")
	if want := "job|app|job did not answer|job|io pool 1"; got != want || memory.Recording.Proc(1).Name != "job for acme" {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATitleGoesFromTheReasonOfAnEvent(t *testing.T) {
	shared := WithoutArguments(&model.Recording{
		Procs:  map[model.ProcessID]*model.ProcessInfo{1: {ID: 1, Name: "job for acme", Args: []string{"job for acme"}}},
		Events: []model.Event{{Proc: 1, Meaning: model.CollectionRefused, Reason: "job for acme did not answer"}},
	})
	if got, want := shared.Events[0].Reason, "job did not answer"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFormerTitleGoesFromTheNameOfAThread(t *testing.T) {
	for name, want := range map[string]string{
		"job acme": "job", "Mail --to acme": "Mail", "j acme -t pw=***": "j", "resque: acme": "resque",
		"GC Thread#0": "GC Thread#0", "C2 CompilerThre": "C2 CompilerThre", "io pool 1": "io pool 1", "tokio-runtime-w": "tokio-runtime-w",
	} {
		if got := new(Titles).ShortThread(name); got != want {
			t.Errorf("%q became %q", name, got)
		}
	}
}
