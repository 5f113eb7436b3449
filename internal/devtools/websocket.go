package devtools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/coder/websocket"
)

// maxListing bounds what a port may say about itself.
const maxListing = 4 << 20

// Port is a debugging port. Whatever it answers, no other address is contacted.
type Port struct {
	Address    netip.AddrPort
	descriptor int
	// dial reaches Address as the process that listens there sees it.
	dial func(ctx context.Context) (net.Conn, error)
}

func (p Port) client() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx) },
			DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Get decodes one of the port's documents, such as /json/version.
func (p Port) Get(ctx context.Context, path string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.Address.String()+path, nil)
	if err != nil {
		return err
	}
	response, err := p.client().Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK ||
		json.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(document) != nil {
		return fmt.Errorf("%s is not a DevTools port", p.Address)
	}
	return nil
}

// Connect opens the WebSocket of a browser, or of a Node process.
func (p Port) Connect(ctx context.Context) (*Conn, error) {
	type listing struct{ WebSocketDebuggerURL string }
	var chosen listing
	if err := p.Get(ctx, "/json/version", &chosen); err != nil {
		return nil, err
	}
	if chosen.WebSocketDebuggerURL == "" { // Node lists its one target apart
		var targets []listing
		if err := p.Get(ctx, "/json/list", &targets); err != nil {
			return nil, err
		}
		if len(targets) > 0 {
			chosen = targets[0]
		}
	}
	named, err := url.Parse(chosen.WebSocketDebuggerURL)
	if err != nil || named.Path == "" {
		return nil, fmt.Errorf("%s names no DevTools WebSocket", p.Address)
	}
	address := url.URL{Scheme: "ws", Host: p.Address.String(), Path: named.Path}
	options := &websocket.DialOptions{HTTPClient: p.client()}
	conn, _, err := websocket.Dial(ctx, address.String(), options) //nolint:bodyclose // the library owns it
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(MaxMessage)
	return newConn(socket{conn}), nil
}

type socket struct{ conn *websocket.Conn }

func (s socket) read() ([]byte, error) {
	_, message, err := s.conn.Read(context.Background())
	return message, err
}

func (s socket) write(message []byte) error {
	return s.conn.Write(context.Background(), websocket.MessageText, message)
}

func (s socket) close() error { return s.conn.CloseNow() }
