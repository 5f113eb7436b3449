// Package clickhouse stores recordings in ClickHouse, over HTTP. The SQL is kept to
// what release 18.16 understands.
package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"
)

// The variables that hold the credentials, which thus appear in no file or command line.
const (
	UserVariable     = "MEMCENSUS_CLICKHOUSE_USER"
	PasswordVariable = "MEMCENSUS_CLICKHOUSE_PASSWORD"
)

const (
	// DefaultDatabase is used if the URL has no path.
	DefaultDatabase  = "memcensus"
	requestTimeout   = time.Minute
	maxResponseBytes = 64 << 20
	maxMessageBytes  = 400
)

// Address is the URL of a server, with the database as its path.
type Address struct{ Server, Database string }

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// UnmarshalText implements encoding.TextUnmarshaler. No error repeats the text, which may hold a password.
func (a *Address) UnmarshalText(text []byte) error {
	parsed, err := url.Parse(string(text))
	switch {
	case bytes.ContainsAny(text, "@?"):
		return fmt.Errorf("the URL of ClickHouse takes no user, password or parameters; set %s and %s", UserVariable,
			PasswordVariable)
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "":
		return errors.New("that is no URL of ClickHouse's HTTP port; write it as http://HOST:8123/DATABASE")
	}
	*a = Address{parsed.Scheme + "://" + parsed.Host, cmp.Or(strings.Trim(parsed.Path, "/"), DefaultDatabase)}
	if !identifier.MatchString(a.Database) {
		return errors.New("the URL's path names the database; use letters, digits and _")
	}
	return nil
}

// Client talks to one server.
type Client struct {
	Address
	User, Password string
}

// NewClient returns the client of the server at a URL, with the credentials from the environment.
func NewClient(url string) (*Client, error) {
	client := &Client{User: os.Getenv(UserVariable), Password: os.Getenv(PasswordVariable)}
	return client, client.UnmarshalText([]byte(url))
}

// httpClient follows no redirect, since that would take the password elsewhere.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ErrNoTables reports a server that lacks the database or a table.
var ErrNoTables = errors.New("it has no tables of memcensus; `memcensus serve --clickhouse` and `export --to clickhouse` make them")

// Quote returns a text as an SQL literal.
func Quote(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`).Replace(text) + "'"
}

// Table returns the full name of one of our tables.
func (a Address) Table(name string) string { return a.Database + "." + name }

// Exec runs a statement.
func (c *Client) Exec(ctx context.Context, statement string) error {
	_, err := c.post(ctx, url.Values{}, []byte(statement), "")
	return err
}

// Select runs a query, and gives each row to the fields of an R. It changes no setting,
// which a read-only user may not.
func Select[R any](ctx context.Context, c *Client, query string) ([]R, error) {
	body, err := c.post(ctx, url.Values{"wait_end_of_query": {"1"}}, []byte(query+" FORMAT JSON"), "")
	if err != nil {
		return nil, err
	}
	var answer struct {
		Meta []struct{ Name, Type string }
		Data []map[string]json.RawMessage
	}
	err = json.Unmarshal(body, &answer)
	rows := make([]R, len(answer.Data))
	for i := 0; i < len(rows) && err == nil; i++ {
		row := map[string]json.RawMessage{}
		for _, column := range answer.Meta {
			value := answer.Data[i][column.Name]
			// Whether these come in quotes depends on the release and on the user's profile.
			if column.Type == "Int64" || column.Type == "UInt64" {
				value = bytes.Trim(value, `"`)
			}
			row[column.Name] = value
		}
		plain, _ := json.Marshal(row) // a failure shows in the next line
		err = json.Unmarshal(plain, &rows[i])
	}
	if err != nil || len(answer.Meta) == 0 {
		return nil, fmt.Errorf("%s does not answer as ClickHouse does; give the URL of its HTTP port, usually 8123",
			c.Server)
	}
	return rows, nil
}

// insert sends gzipped rows, so that a body which is cut short is refused whole.
func (c *Client) insert(ctx context.Context, table string, gzipped []byte) error {
	query := "INSERT INTO " + c.Table(table) + " FORMAT JSONEachRow"
	_, err := c.post(ctx, url.Values{"query": {query}, "insert_distributed_sync": {"1"}}, gzipped, "gzip")
	return err
}

// unknownTable finds the codes for a missing table or database.
var unknownTable = regexp.MustCompile(`^Code: (60|81)\b`)

// exceptionIn returns the error that newer releases put inside an answer in JSON. Some
// of them send that with status 200.
func exceptionIn(answer []byte) string {
	var document struct{ Exception string }
	if bytes.Contains(answer, []byte(`"exception"`)) {
		_ = json.Unmarshal(answer, &document)
	}
	return document.Exception
}

func (c *Client) post(ctx context.Context, parameters url.Values, body []byte, encoding string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Server+"/?"+parameters.Encode(),
		bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(cmp.Or(c.User, "default"), c.Password)
	if encoding != "" {
		request.Header.Set("Content-Encoding", encoding)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach ClickHouse at %s: %w; check that it runs, and the URL", c.Server,
			errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	exception := exceptionIn(answer)
	message := cmp.Or(exception, string(answer[:min(len(answer), maxMessageBytes)]))
	message, _, _ = strings.Cut(message[:min(len(message), maxMessageBytes)], "\n")
	if c.Password != "" {
		message = strings.ReplaceAll(message, c.Password, "…")
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("ClickHouse at %s broke off its answer: %w", c.Server, err)
	case len(answer) == maxResponseBytes:
		return nil, fmt.Errorf("ClickHouse at %s answered with over %d MiB; ask for less, as with --limit", c.Server,
			maxResponseBytes>>20)
	case response.StatusCode == http.StatusOK && exception == "":
		return answer, nil
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return nil, fmt.Errorf("ClickHouse at %s refuses the user (%s); set %s and %s", c.Server, message, UserVariable,
			PasswordVariable)
	case unknownTable.MatchString(message):
		return nil, fmt.Errorf("ClickHouse at %s: %w", c.Server, ErrNoTables)
	}
	return nil, fmt.Errorf("ClickHouse at %s answered %s: %s", c.Server, response.Status, message)
}
