package web

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Guard serves a handler under "/TOKEN/" to requests that name this machine's loopback
// as their host and come from no other site. Any port will do, so a tunnel may change it.
func Guard(token string, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, rest, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch refusal := refuse(r); {
		case refusal != "":
			http.Error(w, refusal, http.StatusForbidden)
		case !isSame(given, token):
			http.Error(w, "This address lacks the token. Open the whole address that memcensus printed.", http.StatusForbidden)
		case !hasSlash:
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		default:
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = "/"+rest, ""
			handler.ServeHTTP(w, r)
		}
	})
}

func isSame(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// refuse returns the reason to refuse a request from another site, or "". Checking the host stops DNS rebinding.
func refuse(r *http.Request) string {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = r.Host
	}
	if host != "127.0.0.1" && host != "localhost" && host != "::1" {
		return "memcensus answers only as 127.0.0.1 or localhost. From another machine, forward the port with ssh -L."
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return "memcensus answers only its own page."
	}
	return ""
}

// Server serves one handler on the loopback, behind a random token.
type Server struct {
	// URL has the token in it.
	URL string
	// Invitation is an address that redirects to URL, but only once. It is for a browser's command
	// line, which other users can read.
	Invitation string
	server     *http.Server
}

// Listen starts a Server. With port 0 it takes any that is free.
func Listen(port int, handler http.Handler) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d is taken; give --port another, or leave it out", port)
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve the viewer: %w; give --port another, or use `memcensus export --to html`", err)
	}
	origin := "http://" + listener.Addr().String() + "/"
	token, invitation := strings.ToLower(rand.Text()), strings.ToLower(rand.Text())
	var accepted atomic.Bool
	guarded := Guard(token, handler)
	s := &Server{URL: origin + token + "/", Invitation: origin + invitation, server: &http.Server{
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isSame(r.URL.Path, "/"+invitation) && refuse(r) == "" && !accepted.Swap(true) {
				http.Redirect(w, r, "/"+token+"/", http.StatusFound)
				return
			}
			guarded.ServeHTTP(w, r)
		}),
	}}
	go s.server.Serve(listener) //nolint:errcheck // it ends with Close
	return s, nil
}

// Close stops serving.
func (s *Server) Close() { _ = s.server.Close() }
