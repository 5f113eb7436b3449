package devtools

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

// scripted returns a connection whose peer answers its first call with the given messages.
func scripted(t *testing.T, replies ...string) *Conn {
	t.Helper()
	fromPeer, peerOut := io.Pipe()
	peerIn, toPeer := io.Pipe()
	go func() {
		_, _ = bufio.NewReader(peerIn).ReadString(0)
		for _, reply := range replies {
			_, _ = io.WriteString(peerOut, reply+"\x00")
		}
		_ = peerOut.Close()
	}()
	conn := Pipe(fromPeer, toPeer)
	t.Cleanup(conn.Close)
	return conn
}

func TestEventsOfASessionComeInOrderBeforeTheAnswer(t *testing.T) {
	long := strings.Repeat("b", 3<<20)
	session := scripted(t,
		`{"method":"Chunk","sessionId":"s","params":{"text":"a"}}`,
		`{"method":"Chunk","sessionId":"other","params":{"text":"x"}}`,
		`{"method":"Chunk","sessionId":"s","params":{"text":"`+long+`"}}`,
		`{"id":1,"sessionId":"s","result":{"count":2}}`).Attached("s")
	var text string
	defer On(session, "Chunk", func(event struct{ Text string }) { text += event.Text })()
	var result struct{ Count int }
	if err := session.Call(t.Context(), "Take", nil, &result); err != nil || result.Count != 2 || text != "a"+long {
		t.Errorf("got %v, %+v and %d characters", err, result, len(text))
	}
}

func TestACallThatCannotSucceedSaysWhy(t *testing.T) {
	for reply, want := range map[string]string{
		`{"id":1,"error":{"code":-32000,"message":"not now"}}`:              "Take: not now",
		`{"method":"Inspector.targetCrashed","sessionId":"s"}`:              ErrDetached.Error(),
		`{"method":"Target.detachedFromTarget","params":{"sessionId":"s"}}`: ErrDetached.Error(),
		`{"id":2,"result":{}}`: ErrClosed.Error(),
		`<html>`:               "not of that protocol",
	} {
		if err := scripted(t, reply).Attached("s").Call(t.Context(), "Take", nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: got %v, want %q", reply, err, want)
		}
	}
}

func TestAPeerThatDoesNotReadCannotHoldACaller(t *testing.T) {
	fromPeer, _ := io.Pipe()
	_, toPeer := io.Pipe()
	conn := Pipe(fromPeer, toPeer)
	defer conn.Close()
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 1e6)
		if err := conn.Call(ctx, "Take", nil, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

// Whatever a peer says before it hangs up, the call ends, and its error names the method.
func FuzzMessages(f *testing.F) {
	f.Add(`{"method":"Chunk","sessionId":"s","params":{"text":"a"}}`, `{"id":1,"result":{"count":2}}`)
	f.Add(`{"id":1,"error":{"code":-32000,"message":"not now"}}`, `{"id":1,"result":null}`)
	f.Add(`{"id":1,"method":"Inspector.targetCrashed","sessionId":"s"}`, `null`)
	f.Add(`{"method":"Target.detachedFromTarget","params":{"sessionId":"s"}}`, `<html>`)
	f.Fuzz(func(t *testing.T, first, second string) {
		session := scripted(t, first, second).Attached("s")
		defer On(session, "Chunk", func(struct{ Text string }) {})()
		var result struct{ Count int }
		if err := session.Call(t.Context(), "Take", nil, &result); err != nil && !strings.HasPrefix(err.Error(), "Take: ") {
			t.Errorf("got %v", err)
		}
	})
}
