package web

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

// An export stops adding views at either limit. The first keeps it small enough to
// attach to a bug report, and the second quick to open.
const (
	maxPackedBytes = 5 << 20
	maxPlainBytes  = 48 << 20
)

// archive is a gzipped JSON object of responses, each stored once, and the requests that lead to them.
type archive struct {
	packed     bytes.Buffer
	writer     *gzip.Writer
	plainBytes int
	numbers    map[[sha256.Size]byte]int
	requests   []storedRequest
}

type storedRequest struct {
	View     string           `json:"view"`
	Params   viewmodel.Params `json:"params"`
	Response int              `json:"response"`
}

func (a *archive) Add(view string, params viewmodel.Params, response any) error {
	content, err := encode(response)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(content)
	number, known := a.numbers[sum]
	if !known {
		separator := ","
		number = len(a.numbers)
		if number == 0 {
			separator = `{"responses":[`
		}
		a.numbers[sum], a.plainBytes = number, a.plainBytes+len(content)
		_, err = a.writer.Write(append([]byte(separator), content...))
	}
	a.requests = append(a.requests, storedRequest{view, params, number})
	return err
}

func (a *archive) Used() float64 {
	return max(float64(a.packed.Len())/maxPackedBytes, float64(a.plainBytes)/maxPlainBytes)
}

func (a *archive) finish() error {
	requests, err := encode(a.requests)
	_, writeErr := fmt.Fprintf(a.writer, `],"requests":%s}`, requests)
	return errors.Join(err, writeErr, a.writer.Close())
}

// Export writes the viewer and its responses as one page that needs no server, and returns what it left out.
func Export(w io.Writer, subject viewmodel.Subject) (leftOut []string, err error) {
	a := &archive{numbers: map[[sha256.Size]byte]int{}}
	a.writer = gzip.NewWriter(&a.packed)
	leftOut, err = viewmodel.New(subject).Export(a)
	if err != nil {
		return nil, err
	}
	if err := a.finish(); err != nil {
		return nil, err
	}
	// No name is ever part of the markup: all data is in base64.
	script, style := strings.ReplaceAll(string(asset("viewer.js")), "</script", `<\/script`), string(asset("viewer.css"))
	head := fmt.Sprintf(`<meta http-equiv="Content-Security-Policy" content="%s; script-src '%s'; style-src '%s'">`,
		policy, hash(script), hash(style)) + "\n<style>" + style + "</style>"
	body := fmt.Sprintf("<script id=\"responses\" type=\"application/gzip\">%s</script>\n<script>%s</script>",
		base64.StdEncoding.EncodeToString(a.packed.Bytes()), script)
	_, err = io.WriteString(w, page(head, body))
	return leftOut, err
}

func hash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
