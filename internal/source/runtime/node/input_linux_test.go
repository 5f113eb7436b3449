package node

import (
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
)

func FuzzAgentMessages(f *testing.F) {
	f.Add(`{"kind":"sampling","thread":0,"interval":64}
{"kind":"asking","id":1,"threads":[0,1]}
{"kind":"answer","id":1,"usage":{"heap":{"external_memory":5},"spaces":[{"space_name":"old","space_size":9,"space_used_size":4}],"collections":[{"at":1,"ms":2,"kind":4}]}}
{"kind":"answer","thread":1,"usedSize":1,"totalSize":2}
{"kind":"answer","profile":{"head":{"id":1,"children":[{"id":2,"callFrame":{"url":"a"}}]},"samples":[{"size":72,"nodeId":2,"ordinal":5}]}}
{"kind":"gone","thread":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		conn, _ := net.Pipe()
		s := newSession(sourcetest.NewHost(), agent.NewLink(model.ProcessInfo{}, conn))
		s.calls[1] = &call{answered: make(chan struct{}, 1)}
		s.read(strings.NewReader(text+"\n"), func() {})
		for _, n := range describe(s.usages).Nodes {
			if n.Size.OrZero() < 0 {
				t.Errorf("got %+v", n)
			}
		}
		if live := liveBytes(s.tracker.profiles()); live < 0 {
			t.Errorf("%d bytes are live", live)
		}
	})
}

func TestInspectorFlagsAreRead(t *testing.T) {
	for words, want := range map[string]inspectorFlags{
		"node\x00app.js":                             {port: 9229},
		"node\x00--inspect\x00app.js":                {port: 9229, openAtStart: true},
		"--inspect=0 node\x00app.js":                 {openAtStart: true},
		"--inspect=1 node\x00--inspect-port\x009300": {port: 9300, openAtStart: true},
		"node\x00--inspect-brk=[::1]:7":              {host: "[::1]", port: 7, openAtStart: true},
		"node\x00--inspect-port=0.0.0.0":             {host: "0.0.0.0", port: 9229},
		"node\x00--inspect-publish-uid=http":         {port: 9229},
		"node\x00app.js\x00--inspector":              {port: 9229},
	} {
		if got := parseInspectorFlags(words); got != want {
			t.Errorf("%q gives %+v, want %+v", words, got, want)
		}
	}
}

func newTestProfiler(t *testing.T) *profiler {
	t.Helper()
	p, err := newProfiler(sourcetest.NewHost(), agent.Tracking{On: true}, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestEnvironKeepsOptionsButNotAnOuterAgent(t *testing.T) {
	p := newTestProfiler(t)
	env := (&sourcetest.Driver{Source: p}).Environ([]string{"MEMCENSUS_NODE=outer", "NODE_OPTIONS=--max-old-space-size=99"})
	if len(env) != 2 || env[0] != "NODE_OPTIONS=--max-old-space-size=99" || !strings.Contains(env[1], p.token) {
		t.Errorf("got %q", env)
	}
}

func TestAHelloNeedsTheToken(t *testing.T) {
	p := newTestProfiler(t)
	conn, err := net.Dial("unix", p.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if err := json.NewEncoder(conn).Encode(message{Kind: kindHello, Token: "wrong"}); err != nil {
		t.Fatal(err)
	}
	if said, err := io.ReadAll(conn); err != nil || len(said) > 0 {
		t.Errorf("a wrong token got %q, %v", said, err)
	}
}
