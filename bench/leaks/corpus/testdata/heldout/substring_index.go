// Leaks: remembers the id of one message in twenty, which pins its whole text. The load then falls.
package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
)

var flagged []string

func main() {
	packer, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed)
	handle := func(n int) {
		message := fmt.Sprintf("%08d %s", n, strings.Repeat("lorem ipsum ", 3000))
		_, _ = io.Copy(packer, bytes.NewBufferString(message))
		if n%20 == 0 {
			flagged = append(flagged, message[:8])
		}
	}
	pace(length*2/3, 200, handle)
	pace(length/3, 20, handle)
}
