// Package devtools is a small client of the DevTools protocol, which Chromium,
// Electron and Node's inspector speak.
package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// MaxMessage is the largest message that is accepted. Traces and heap snapshots
// come in pieces of a mebibyte or so.
const MaxMessage = 256 << 20

// ErrClosed reports a call that the other side can no longer answer.
var ErrClosed = errors.New("the DevTools connection is closed")

// ErrDetached reports a call to a target that has crashed or gone away.
var ErrDetached = errors.New("the target has crashed or gone away")

// Refusal is an error that the other side sent.
type Refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Params are the parameters of a call, for a caller that has no struct for them.
type Params map[string]any

// transport carries whole messages. close ends a read or write that is under way.
type transport interface {
	read() ([]byte, error)
	write(message []byte) error
	close() error
}

type message struct {
	ID      int64           `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Refusal        `json:"error,omitempty"`
}

// Conn is one connection, safe for concurrent use. Its own Session addresses the
// browser as a whole, or a Node process.
type Conn struct {
	Session
	transport transport
	outbox    chan []byte
	done      chan struct{}
	ending    sync.Once
	cause     error // set before done is closed

	mutex     sync.Mutex
	lastID    int64
	waiting   map[int64]call
	listeners []*listener
}

type call struct {
	session string
	// reply gets nil if the target has gone.
	reply chan *message
}

type listener struct {
	session, method string
	handle          func(params json.RawMessage)
}

// Session addresses one target of a connection.
type Session struct {
	conn *Conn
	ID   string
}

func newConn(transport transport) *Conn {
	c := &Conn{transport: transport, outbox: make(chan []byte), done: make(chan struct{}), waiting: map[int64]call{}}
	c.conn = c
	go c.receive()
	go c.send()
	return c
}

// Attached returns the session that Target.attachToTarget, or the event
// Target.attachedToTarget, has named.
func (s Session) Attached(id string) Session { return Session{s.conn, id} }

// Done is closed once the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close ends the connection, and all calls that wait.
func (c *Conn) Close() { c.end(ErrClosed) }

func (c *Conn) end(cause error) {
	c.ending.Do(func() {
		c.cause = cause
		close(c.done)
		_ = c.transport.close()
	})
}

// send has a goroutine of its own, so that a peer that has stopped reading cannot
// hold a caller past its deadline.
func (c *Conn) send() {
	for {
		select {
		case text := <-c.outbox:
			if c.transport.write(text) != nil {
				c.end(ErrClosed)
			}
		case <-c.done:
			return
		}
	}
}

func (c *Conn) receive() {
	for {
		text, err := c.transport.read()
		if err != nil {
			c.end(fmt.Errorf("%w (%w)", ErrClosed, err))
			return
		}
		m := new(message)
		if err := json.Unmarshal(text, m); err != nil {
			c.end(fmt.Errorf("%w, because a message was not of that protocol (%w)", ErrClosed, err))
			return
		}
		c.deliver(m)
	}
}

func (c *Conn) deliver(m *message) {
	c.mutex.Lock()
	if waiting, ok := c.waiting[m.ID]; ok {
		delete(c.waiting, m.ID)
		waiting.reply <- m
	}
	if gone := goneSession(m); gone != "" {
		for id, waiting := range c.waiting {
			if waiting.session == gone {
				delete(c.waiting, id)
				waiting.reply <- nil
			}
		}
	}
	listeners := c.listeners
	c.mutex.Unlock()
	for _, l := range listeners {
		if l.method == m.Method && l.session == m.Session {
			l.handle(m.Params)
		}
	}
}

// goneSession returns the session whose calls will never be answered after m.
func goneSession(m *message) string {
	switch m.Method {
	case "Inspector.targetCrashed":
		return m.Session
	case "Target.detachedFromTarget":
		var event struct{ SessionID string }
		_ = json.Unmarshal(m.Params, &event)
		return event.SessionID
	}
	return ""
}

// Call calls a method, and decodes its answer into result. Both params and result
// may be nil.
func (s Session) Call(ctx context.Context, method string, params, result any) error {
	reply, err := s.exchange(ctx, method, params)
	if err == nil && result != nil {
		err = json.Unmarshal(reply, result)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

func (s Session) exchange(ctx context.Context, method string, params any) (result json.RawMessage, err error) {
	c, request, reply := s.conn, message{Session: s.ID, Method: method}, make(chan *message, 1)
	if params != nil {
		request.Params, err = json.Marshal(params)
		if err != nil {
			return nil, err
		}
	}
	c.mutex.Lock()
	c.lastID++
	request.ID = c.lastID
	c.waiting[request.ID] = call{s.ID, reply}
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		delete(c.waiting, request.ID)
		c.mutex.Unlock()
	}()
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}

	for outbox := c.outbox; ; {
		select {
		case outbox <- text:
			outbox = nil
		case m := <-reply:
			return m.outcome()
		case <-c.done:
			if len(reply) > 0 { // the answer came just before the end
				return (<-reply).outcome()
			}
			return nil, c.cause
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *message) outcome() (json.RawMessage, error) {
	switch {
	case m == nil:
		return nil, ErrDetached
	case m.Error != nil:
		return nil, m.Error
	}
	return m.Result, nil
}

// On calls handle for each event of a method, until stop is called. Events are
// handled in order, and before any answer that follows them. So handle must not
// wait for a Call. An event that does not decode into T is dropped.
func On[T any](s Session, method string, handle func(event T)) (stop func()) {
	c := s.conn
	l := &listener{s.ID, method, func(params json.RawMessage) {
		var event T
		if len(params) == 0 || json.Unmarshal(params, &event) == nil {
			handle(event)
		}
	}}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.listeners = append(slices.Clip(c.listeners), l)
	return func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.listeners = slices.DeleteFunc(slices.Clone(c.listeners), func(other *listener) bool { return other == l })
	}
}

// Await calls cause, and returns the first event of a method from then on.
func Await[T any](ctx context.Context, s Session, method string, cause func() error) (event T, err error) {
	events := make(chan T, 1)
	defer On(s, method, func(event T) {
		select {
		case events <- event:
		default:
		}
	})()
	if err := cause(); err != nil {
		return event, err
	}
	select {
	case event = <-events:
	case <-s.conn.done:
		err = s.conn.cause
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return event, err
}
