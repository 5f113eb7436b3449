package firefox

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/source/sourcetest"
)

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.Bytes()
}

func TestOnlyTheAnswerToOurRequestIsTouched(t *testing.T) {
	path := t.TempDir()
	dir, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = dir.Close() }()
	name := func(rest string) string {
		return filepath.Join(path, strings.Replace(rest, "*", "unified-memory-report-", 1))
	}
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	write := func(rest string, content []byte) error { return os.WriteFile(name(rest), content, 0o644) }
	files := reportFiles{dir: dir, PID: 7, UID: uint32(os.Geteuid())}
	whole := gzipped(`{"version":1,"hasMozMallocUsableSize":true,"reports":[]}`)

	must(write("incomplete-*1-7.json.gz", nil))
	files.ignorePresent()
	must(os.Remove(name("incomplete-*1-7.json.gz")), write("*1-7.json.gz", whole), write("*2-77.json.gz", whole),
		os.Symlink(name("*1-7.json.gz"), name("*3-7.json.gz")), unix.Mkfifo(name("*4-7.json.gz"), 0o644))
	if got := files.look(); got != (progress{}) {
		t.Errorf("others' files give %+v", got)
	}

	must(write("incomplete-*5-7.json.gz", gzipped(`{"version":1,"reports": [`)))
	if got := files.look(); got != (progress{dropped: true}) {
		t.Errorf("an abandoned file gives %+v", got)
	}

	must(write("incomplete-*6-7.json.gz", whole), write("*6-7.json-1.gz", nil))
	if got := files.look(); got != (progress{unfinished: "incomplete-unified-memory-report-6-7.json.gz"}) {
		t.Errorf("just before the rename: %+v", got)
	}
	must(os.Rename(name("incomplete-*6-7.json.gz"), name("*6-7.json-1.gz")))
	if got := files.look(); got != (progress{finished: "unified-memory-report-6-7.json-1.gz"}) {
		t.Errorf("after the rename: %+v", got)
	}
	if info, err := os.Stat(name("*6-7.json-1.gz")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the report is not private: %v, %v", info, err)
	}

	files.removeAll()
	left, _ := filepath.Glob(filepath.Join(path, "*"))
	if want := []string{name("*1-7.json.gz"), name("*2-77.json.gz"), name("*3-7.json.gz"), name("*4-7.json.gz")}; !slices.Equal(left, want) {
		t.Errorf("left %v, want %v", left, want)
	}
}

func TestTheUsersOwnPreferencesComeLast(t *testing.T) {
	got := (&sourcetest.Driver{Source: &Source{timeout: 30 * time.Second}}).Environ([]string{`MOZ_DEFAULT_PREFS=pref("a", 1);`, "A=b"})
	if want := []string{"A=b", "MOZ_DEFAULT_PREFS=pref(\"memory.reporter.timeout\", 20000);\npref(\"a\", 1);"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
