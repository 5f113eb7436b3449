//go:build amd64

package malloc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

func TestBadOptionsNameTheFix(t *testing.T) {
	for words, options := range map[string]Options{
		"give 0":          {Interval: -1},
		"64 KiB to 1 GiB": {BufferSize: 100},
		"no such file":    {ShimPath: filepath.Join(t.TempDir(), "absent.so")},
		"make -C":         {ShimPath: "/bin/sh"},
	} {
		if _, err := New(nil, options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want an error that says %q", options, err, words)
		}
	}
}

func TestEnvironKeepsOtherPreloadsButNotAnOuterShim(t *testing.T) {
	s, err := New(nil, Options{ShimPath: testenv.Repo("agents", "malloc", "prebuilt", "malloc-amd64.so")})
	if err != nil {
		t.Fatal(err)
	}
	env := (&sourcetest.Driver{Source: s}).Environ([]string{"A=b", "MEMCENSUS_HEAP=outer", "LD_PRELOAD=/x/" + shimPrefix + "0.so libjemalloc.so.2"})
	if len(env) != 4 || !slices.Equal(env[:2], []string{"A=b", "LD_PRELOAD=" + s.shim + ":libjemalloc.so.2"}) {
		t.Errorf("got %q", env)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(s.door.path); err == nil {
		t.Error("the socket was left behind")
	}
}
