package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/daemon/metrics"
	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/recorder"
)

const maxConnections = 128

// Options are the settings of a Gateway that a reload does not change.
type Options struct {
	Address string
	Token   string
	Metrics *metrics.Metrics
	// OpenHeap reads a heap dump that a recording links to.
	OpenHeap func(path string) (heap *heapgraph.Heap, release func(), err error)
}

// Gateway is the HTTP server of `serve`. It answers for the recorder that Show was last given.
type Gateway struct {
	Options
	listener    net.Listener
	server      *http.Server
	routes      atomic.Pointer[http.ServeMux]
	certificate atomic.Pointer[tls.Certificate]
}

// Listen takes the port. With a certificate it speaks TLS. Nothing is answered until Show.
func Listen(options Options, certificate *tls.Certificate) (*Gateway, error) {
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; give --listen another address", options.Address,
			errors.Unwrap(err))
	}
	g := &Gateway{Options: options, listener: netutil.LimitListener(listener, maxConnections)}
	route := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.routes.Load().ServeHTTP(w, r) })
	g.server = &http.Server{
		Handler:           newGuard(options.Token, IsLoopback(options.Address), options.Metrics.Count, route),
		Protocols:         &http.Protocols{},
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          log.New(io.Discard, "", 0), // any caller without the token could fill the log
	}
	g.server.Protocols.SetHTTP1(true)
	g.server.Protocols.SetHTTP2(true)
	g.server.Protocols.SetUnencryptedHTTP2(true) // for gRPC clients
	g.certificate.Store(certificate)
	if certificate != nil {
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.certificate.Load(), nil }
		g.server.TLSConfig = &tls.Config{GetCertificate: current}
	}
	return g, nil
}

// URL returns where it answers.
func (g *Gateway) URL() string {
	if g.certificate.Load() != nil {
		return "https://" + g.listener.Addr().String()
	}
	return "http://" + g.listener.Addr().String()
}

// Renew replaces the certificate. It must be nil if and only if the one given to Listen was.
func (g *Gateway) Renew(certificate *tls.Certificate) { g.certificate.Store(certificate) }

// Show answers from now on for a recorder, and the programs among which its work is divided.
func (g *Gateway) Show(rec *recorder.Recorder, watcher *programs.Watcher) {
	routes := http.NewServeMux()
	routes.Handle(api.RemoteHandler(rec, watcher))
	routes.Handle("GET /metrics", g.Metrics.Handler())
	routes.Handle("GET /{$}", index{watcher})
	routes.Handle("/view/{program}/{recording}/", &viewers{recorder: rec, watcher: watcher, openHeap: g.OpenHeap})
	if g.routes.Swap(routes) != nil {
		return
	}
	go func() {
		if g.certificate.Load() != nil {
			_ = g.server.ServeTLS(g.listener, "", "")
		} else {
			_ = g.server.Serve(g.listener)
		}
	}()
}

// Close lets the calls under way finish.
func (g *Gateway) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = g.server.Shutdown(ctx), g.listener.Close()
}
