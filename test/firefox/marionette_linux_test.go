package firefox

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/test/harness"
)

// marionette speaks Firefox's protocol for remote control.
type marionette struct {
	connection net.Conn
	replies    *bufio.Reader
	calls      int
}

var marionetteFlags = []string{"--marionette", "--remote-allow-system-access"}

func (f *firefox) connect(t *testing.T) *marionette {
	m := &marionette{}
	harness.Eventually(t, "Marionette listens", func() bool {
		port, err := os.ReadFile(filepath.Join(f.profile, "MarionetteActivePort"))
		if err == nil {
			m.connection, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		}
		return err == nil
	})
	t.Cleanup(func() { _ = m.connection.Close() })
	m.replies = bufio.NewReader(m.connection)
	m.receive(t) // its greeting
	m.call(t, "WebDriver:NewSession", map[string]any{})
	return m
}

func (m *marionette) receive(t *testing.T) []byte {
	t.Helper()
	_ = m.connection.SetReadDeadline(time.Now().Add(2 * time.Minute))
	var length int
	if _, err := fmt.Fscanf(m.replies, "%d:", &length); err != nil {
		t.Fatal(err)
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(m.replies, message); err != nil {
		t.Fatal(err)
	}
	return message
}

// call returns the result's value, if that is a string.
func (m *marionette) call(t *testing.T, command string, parameters map[string]any) string {
	t.Helper()
	m.calls++
	message, _ := json.Marshal([]any{0, m.calls, command, parameters})
	if _, err := fmt.Fprintf(m.connection, "%d:%s", len(message), message); err != nil {
		t.Fatal(err)
	}
	var reply [4]any
	if err := json.Unmarshal(m.receive(t), &reply); err != nil || reply[2] != nil {
		t.Fatalf("%s: %v %v", command, err, reply[2])
	}
	result, _ := reply[3].(map[string]any)
	value, _ := result["value"].(string)
	return value
}

func (m *marionette) navigate(t *testing.T, url string) {
	t.Helper()
	m.call(t, "WebDriver:Navigate", map[string]any{"url": url})
}

func (m *marionette) run(t *testing.T, script string, args ...any) string {
	t.Helper()
	return m.call(t, "WebDriver:ExecuteScript", map[string]any{"script": script, "args": append([]any{}, args...), "sandbox": nil})
}

// aboutMemory returns the text that the page shows for a file, with exact bytes.
func (m *marionette) aboutMemory(t *testing.T, file string) (text string) {
	t.Helper()
	m.navigate(t, "about:memory")
	m.run(t, `document.querySelector("#verbose").checked = true; updateAboutMemoryFromFile(arguments[0])`, file)
	harness.Eventually(t, "about:memory has loaded "+file, func() bool {
		if refusal := m.run(t, `return document.querySelector("#mainDiv .badInputWarning")?.textContent ?? ""`); refusal != "" {
			t.Fatalf("about:memory refuses %s: %s", file, refusal)
		}
		text = m.run(t, `return document.querySelector("#mainDiv .sections")?.textContent ?? ""`)
		return text != ""
	})
	return text
}
