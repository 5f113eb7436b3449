package gateway

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/daemon/metrics"
	"github.com/memcensus/memcensus/internal/store/archive"
)

// ask passes a request through a guard, with no network, and returns the status.
func ask(g *guard, method, url string, headers ...string) int {
	request, response := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	g.ServeHTTP(response, request)
	return response.Code
}

func newTestGuard(counts map[string]int) *guard {
	return newGuard("secret", true, func(kind string) { counts[kind]++ },
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

const (
	home  = "http://127.0.0.1:9789/"
	auth  = "Authorization"
	token = "Bearer secret"
)

func TestOnlyTheTokenFromOurOwnSiteGetsThrough(t *testing.T) {
	for name, c := range map[string]struct {
		url     string
		headers []string
		want    int
	}{
		"bearer":              {home, []string{auth, token}, http.StatusOK},
		"password":            {home, []string{auth, "Basic YW55OnNlY3JldA=="}, http.StatusOK}, // any:secret
		"no token":            {home, nil, http.StatusUnauthorized},
		"part of the token":   {home, []string{auth, "Bearer secre"}, http.StatusUnauthorized},
		"foreign host":        {"http://other.invalid/", []string{auth, token}, http.StatusForbidden},
		"own origin":          {home, []string{auth, token, "Origin", "http://127.0.0.1:9789"}, http.StatusOK},
		"another port's page": {home, []string{auth, token, "Origin", "http://127.0.0.1:80"}, http.StatusForbidden},
		"embedded":            {home, []string{auth, token, "Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		"followed link": {
			home, []string{auth, token, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, http.StatusOK,
		},
	} {
		counts := map[string]int{}
		got := ask(newTestGuard(counts), http.MethodGet, c.url, c.headers...)
		if isCounted := counts[metrics.Unauthorized] == 1; got != c.want || isCounted == (c.want == http.StatusOK) {
			t.Errorf("%s: status %d, want %d; counted %v", name, got, c.want, counts)
		}
	}
}

func TestEachRateLimitLeavesTheOthersAlone(t *testing.T) {
	counts := map[string]int{}
	g := newTestGuard(counts)
	isLimited := func(method, url string, headers ...string) bool {
		for range 100 {
			if ask(g, method, url, headers...) == http.StatusTooManyRequests {
				return true
			}
		}
		return false
	}
	if !isLimited(http.MethodGet, home) || !isLimited(http.MethodPost, home+"service/DumpHeap", auth, token) {
		t.Error("callers without the token, or costly calls, are not limited")
	}
	if isLimited(http.MethodGet, home+"metrics", auth, token) || counts[metrics.RateLimited] != 2 {
		t.Errorf("a scrape is limited along with them; counted %v", counts)
	}
}

func TestIsLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "[::1]": true, "localhost": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "localhost.invalid:1": false,
	} {
		if IsLoopback(address) != want {
			t.Errorf("IsLoopback(%q) is not %v", address, want)
		}
	}
}

func TestTheIndexShowsAKillBeforeLaterRecordings(t *testing.T) {
	start := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	shown, folded, _ := strings.Cut(links([]archive.Entry{
		{Program: "a/<b>", Start: start, Fate: archive.Killed},
		{Program: "a/<b>", Start: start.Add(time.Hour), Fate: archive.Ended},
		{Program: "a/<b>", Start: start.Add(2 * time.Hour)},
	}), "<details>")
	if !strings.Contains(shown, `"view/YS88Yj4/20260131T090000.000Z/"`) ||
		!regexp.MustCompile(`11:00.*10:00`).MatchString(folded) {
		t.Errorf("it shows %s, and folds %s", shown, folded)
	}
}
