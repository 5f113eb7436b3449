package format

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// FuzzAnyFile covers what comes before a format's own parser: unpacking, and sniffing.
func FuzzAnyFile(f *testing.F) {
	packer, _ := zstd.NewWriter(nil)
	for _, name := range []string{"census/testdata/v1.census", "chrometrace/testdata/old.json", "aboutmemory/testdata/non-ascii.json.gz"} {
		content, err := os.ReadFile(filepath.FromSlash(name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
		f.Add(packer.EncodeAll(content, nil))
	}
	f.Add([]byte("\xef\xbb\xbf1000-2000 rw-p 00000000 00:00 0\r\nRss: 4 kB\r\n"))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, content []byte) {
		input := &Input{Name: "file"}
		defer input.Close()
		if input.unwrap(bytes.NewReader(content)) != nil {
			return
		}
		recording, err := Read(input)
		if (recording == nil) == (err == nil) {
			t.Fatalf("got %v and %v", recording, err)
		}
		for i := 0; err == nil && i < min(len(recording.Dumps), 3); i++ {
			_, err = recording.Load(i)
		}
	})
}
