// Healthy: an HTTP server of JSON, and its client.
package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

func main() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		items := make([]map[string]any, 40)
		for i := range items {
			items[i] = map[string]any{"id": i, "path": r.URL.Path}
		}
		_ = json.NewEncoder(w).Encode(items)
	}))
	defer server.Close()
	pace(length, 50, func(int) {
		if reply, err := server.Client().Get(server.URL + "/items"); err == nil {
			var items []any
			_ = json.NewDecoder(reply.Body).Decode(&items)
			_ = reply.Body.Close()
		}
	})
}
