//go:build linux

package symbol

import (
	"path/filepath"
	"strings"
	"testing"
)

// resolve measures all that a recording pays for one binary.
func resolve(b *testing.B, path string, addresses []uint64) {
	b.ReportAllocs()
	for b.Loop() {
		resolver := NewResolver(nil)
		binary := resolver.Open(Location{Path: path})
		for _, address := range addresses {
			binary.Frame(address)
		}
		must(b, resolver.Close())
	}
}

func BenchmarkThousandAddresses(b *testing.B) {
	for _, pattern := range []string{
		"/usr/bin/python3", "/usr/bin/perl", "/usr/bin/redis-server", "/usr/bin/node",
		"/usr/lib/postgresql/*/bin/postgres", "/usr/lib/*/libsqlite3.so.0", "/usr/lib/*/libc.so.6",
	} {
		b.Run(filepath.Base(pattern), func(b *testing.B) {
			paths, _ := filepath.Glob(pattern)
			if len(paths) == 0 {
				b.Skipf("needs %s", pattern)
			}
			resolve(b, paths[0], codeAddresses(b, paths[0], 1000))
		})
	}
}

func BenchmarkUsualLibcFrames(b *testing.B) {
	libc := strings.TrimSpace(run(b, "gcc", "-print-file-name=libc.so.6"))
	var addresses []uint64
	for _, name := range []string{"__libc_start_main", "setlocale", "fopen", "getdelim", "strdup", "opendir"} {
		start, size := symbolOf(b, libc, " "+name+"@", "--dynamic")
		addresses = append(addresses, start+size/2)
	}
	resolve(b, libc, addresses)
}
