package devtools

import (
	"bufio"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

func TestOnlyAProcessesOwnPortIsFoundAndSpokenTo(t *testing.T) {
	ours, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ours.Close() }()
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "--inspect=127.0.0.1:0", "-e", "setInterval(() => {}, 1000)")
	stderr, _ := node.StderrPipe()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	announcement, _ := bufio.NewReader(stderr).ReadString('\n')

	ports, err := Ports(node.Process.Pid)
	if err != nil || len(ports) != 1 || !strings.Contains(announcement, ports[0].Address.String()+"/") {
		t.Fatalf("got %v and %v for %q", ports, err, announcement)
	}
	conn, err := ports[0].Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var answer struct{ Result struct{ Value int } }
	if err := conn.Call(t.Context(), "Runtime.evaluate", Params{"expression": "process.pid"}, &answer); err != nil || answer.Result.Value != node.Process.Pid {
		t.Errorf("got %v and %+v, want pid %d", err, answer, node.Process.Pid)
	}
}
