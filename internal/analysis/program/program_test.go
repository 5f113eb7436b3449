package program

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestUnitsAndContainers(t *testing.T) {
	id := "3f1c9a7be204" + strings.Repeat("0", 52)
	for text, want := range map[string][2]string{
		"0::/system.slice/nginx.service\n":                                             {"nginx.service", ""},
		"0::/system.slice/system-postgresql.slice/postgresql@15-main.service\n":        {"postgresql@15-main.service", ""},
		"0::/system.slice/system-sshd.slice/sshd@7-10.0.0.1:22-10.0.0.2:51234.service": {"sshd@.service", ""},
		"0::/user.slice/user-1000.slice/session-4.scope\n":                             {"", ""},
		"0::/user.slice/user-1000.slice/user@1000.service/app.slice/pipewire.service":  {"pipewire.service", ""},
		"0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn.scope":   {"", ""},
		"0::/system.slice/docker-" + id + ".scope\n":                                   {"", "3f1c9a7be204"},
		"4:memory:/docker/" + id + "\n1:name=systemd:/docker/" + id + "\n0::/\n":       {"", "3f1c9a7be204"},
		"0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + id + ".scope":       {"", "3f1c9a7be204"},
		"0::/machine.slice/libpod-conmon-" + id + ".scope":                             {"", ""},
		"0::/lxc.payload.web/system.slice/cron.service":                                {"cron.service", "web"},
	} {
		if m := Membership(text); [2]string{m.Unit(), m.Container()} != want {
			t.Errorf("%q gave %q and %q", text, m.Unit(), m.Container())
		}
	}
	m := Membership("0::/system.slice/nginx.service\n")
	if !m.Within("system.slice") || !m.Within("/sys/fs/cgroup/system.slice/nginx.service/") || m.Within("system.slice/nginx") {
		t.Error("a cgroup holds itself and those below it, and no other")
	}
}

func TestAProgramBeginsBelowALauncher(t *testing.T) {
	procs := map[model.ProcessID]*model.ProcessInfo{}
	for i, name := range []string{"systemd", "sshd", "bash", "make", "cc", "cc1"} {
		procs[model.ProcessID(i+1)] = &model.ProcessInfo{Image: model.Image{PID: i + 1}, Parent: model.ProcessID(i), Name: name}
	}
	for id, want := range map[model.ProcessID]string{1: "systemd", 3: "bash", 4: "make", 6: "make"} {
		if got := Name(procs[id], procs); got != want {
			t.Errorf("%s belongs to %s, want %s", procs[id].Name, got, want)
		}
	}
}
