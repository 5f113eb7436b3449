package clickhouse

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type counted struct {
	Host  string
	Count uint64
}

// selectFrom stands in for the releases that the tests with a real server do not have.
func selectFrom(t *testing.T, status int, body string) ([]counted, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	return Select[counted](t.Context(), &Client{Address: Address{Server: server.URL}}, "SELECT 1")
}

const meta = `{"meta": [{"name": "host", "type": "String"}, {"name": "count", "type": "UInt64"}],` + "\n"

func TestIntegersAreReadWithOrWithoutQuotes(t *testing.T) {
	rows, err := selectFrom(t, http.StatusOK, meta+`"data": [{"host": "7", "count": "18446744073709551615"}, {"host": "exception", "count": 2}]}`)
	if err != nil || len(rows) != 2 || rows[0] != (counted{"7", 1<<64 - 1}) || rows[1] != (counted{"exception", 2}) {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestAnErrorInsideAnAnswerIsAnError(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusInternalServerError} {
		rows, err := selectFrom(t, status, meta+`"data": [{"host": "a", "count": 1}], "exception": "Code: 241. DB::Exception: out of memory"}`)
		if len(rows) > 0 || err == nil || !strings.Contains(err.Error(), "Code: 241") {
			t.Errorf("status %d gave %v, %v", status, rows, err)
		}
	}
	if _, err := selectFrom(t, http.StatusNotFound, `{"meta": [], "data": [], "exception": "Code: 60. DB::Exception: unknown table"}`); !errors.Is(err, ErrNoTables) {
		t.Errorf("a missing table gave %v", err)
	}
	for _, body := range []string{"", "{}", meta + `"data": [{"host": "a"}`} {
		if rows, err := selectFrom(t, http.StatusOK, body); err == nil {
			t.Errorf("%q gave %v", body, rows)
		}
	}
}
