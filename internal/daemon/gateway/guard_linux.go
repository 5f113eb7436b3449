package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"golang.org/x/time/rate"

	"github.com/memcensus/memcensus/internal/daemon/metrics"
)

const maxRequestBytes = 1 << 20

// costlyCalls read or enter the targets, and so have a lower rate limit.
var costlyCalls = []string{
	"Dump", "DumpHeap", "CollectGarbage", "Track", "dump", "minimize", "track-start", "track-stop", "heap-dump",
	"heap-dump-cost",
}

// guard is an http.Handler that lets through the requests that have the token, as far as their rate allows.
type guard struct {
	next     http.Handler
	token    [sha256.Size]byte
	loopback bool
	count    func(kind string)
	// Callers without the token have a limit of their own, so they cannot use up that of the others.
	anonymous, all, costly *rate.Limiter
}

func newGuard(token string, loopback bool, count func(string), next http.Handler) *guard {
	return &guard{
		next: next, token: sha256.Sum256([]byte(token)), loopback: loopback, count: count,
		// Each limit is in requests a second, after a burst.
		anonymous: rate.NewLimiter(5, 20), all: rate.NewLimiter(100, 400), costly: rate.NewLimiter(2, 20),
	}
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hasToken := g.hasToken(r)
	isCostly := r.Method == http.MethodPost && slices.Contains(costlyCalls, path.Base(r.URL.Path))
	switch {
	case g.loopback && !IsLoopback(r.Host):
		g.refuse(w, r, connect.CodePermissionDenied,
			"this port answers only to the names of the loopback; use 127.0.0.1 or localhost")
	case isFromAnotherSite(r):
		g.refuse(w, r, connect.CodePermissionDenied, "requests from other sites are refused")
	case !hasToken && !g.anonymous.Allow(), hasToken && (!g.all.Allow() || isCostly && !g.costly.Allow()):
		w.Header().Set("Retry-After", "1")
		g.refuse(w, r, connect.CodeResourceExhausted, "too many requests; try again in a second")
	case !hasToken:
		// A browser then asks for it as a password.
		w.Header().Set("WWW-Authenticate", `Basic realm="memcensus", charset="UTF-8"`)
		g.refuse(w, r, connect.CodeUnauthenticated,
			"send the token as `Authorization: Bearer TOKEN`, or in a browser as the password")
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		g.next.ServeHTTP(w, r)
	}
}

func (g *guard) hasToken(r *http.Request) bool {
	_, given, isBasic := r.BasicAuth()
	scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !isBasic && strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(rest)
	}
	hash := sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(hash[:], g.token[:]) == 1
}

// refuse answers in the protocol of the request, so that a gRPC client gets a status.
func (g *guard) refuse(w http.ResponseWriter, r *http.Request, code connect.Code, reason string) {
	if code == connect.CodeResourceExhausted {
		g.count(metrics.RateLimited)
	} else {
		g.count(metrics.Unauthorized)
	}
	_ = connect.NewErrorWriter().Write(w, r, connect.NewError(code, errors.New(reason)))
}

// isFromAnotherSite reports whether another site's page has made a request, to which a browser adds the
// password by itself. Following a link here does not count.
func isFromAnotherSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		parsed, err := url.Parse(origin)
		return err != nil || parsed.Host != r.Host
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") &&
		(r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document")
}

// IsLoopback reports whether only this machine can reach an address.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
