package glibc

import (
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestLibcOnATmpfsIsFound(t *testing.T) {
	const writable = model.PermRead | model.PermWrite
	maps := mappings{
		{Start: 0x1000, Size: 0x1000, Perms: writable, Path: "/bin/shop", Category: model.CategoryShared + "/shop"},
		{Start: 0x4000, Size: 0x2000, Perms: writable, Path: "/lib/libc.so.6", Category: model.CategoryShared + "/libc.so.6"},
	}
	if got := maps.allocatorData(); !slices.Equal(got, []span{{Start: 0x4000, End: 0x6000}}) {
		t.Errorf("got %x", got)
	}
}
