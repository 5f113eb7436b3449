package secrets

import (
	"bytes"
	"encoding/base64"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The secret is short enough to fit, after "job -p", into the 15 bytes of a process's name.
const (
	password = "hunter2"
	customer = "acme" // an argument that is no secret
)

var (
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{200,}=*`)
	packings  = map[string]func(io.Reader) (io.Reader, error){
		"\x1f\x8b\x08":     func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"\x28\xb5\x2f\xfd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	}
)

// decode returns all the text in data, with none of our own readers, which could hide what is
// there. It unpacks base64, gzip and zstd wherever they begin. Protobuf keeps its strings as they are.
func decode(data []byte) string {
	var text strings.Builder
	for _, run := range base64Run.FindAll(data, -1) {
		if plain, err := base64.StdEncoding.DecodeString(string(run)); err == nil {
			text.WriteString(decode(plain))
		}
	}
	for magic, open := range packings {
		for _, rest, found := bytes.Cut(data, []byte(magic)); found; _, rest, found = bytes.Cut(rest, []byte(magic)) {
			if reader, err := open(io.MultiReader(strings.NewReader(magic), bytes.NewReader(rest))); err == nil {
				_, _ = io.Copy(&text, reader) // it fails at whatever follows the stream
			}
		}
	}
	// Four letters of base64 can spell a word by chance.
	return text.String() + string(base64Run.ReplaceAll(data, nil))
}

func decodeFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return decode(data)
}

// search checks that a text has no password, has all of present, and none of absent. That it finds
// what is present shows that the text was decoded.
func search(t *testing.T, what, text string, present []string, absent ...string) {
	t.Helper()
	for _, word := range present {
		if !strings.Contains(text, word) {
			t.Errorf("%s lacks %q: %.2000q", what, word, text)
		}
	}
	for _, word := range append(absent, password) {
		if at := strings.Index(text, word); at >= 0 {
			t.Errorf("%s has %q", what, text[max(0, at-60):min(len(text), at+60)])
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
