package hotspot

import (
	"errors"
	"os"
	"testing"
	"unsafe"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
)

var lowBound, highBound uint64 = 0x1000, 0x5000

func TestAVariableThatCannotBeReadIsAnErrorAndNoSpan(t *testing.T) {
	self, _ := procfs.Identify(os.Getpid())
	low, high := uint64(uintptr(unsafe.Pointer(&lowBound))), uint64(uintptr(unsafe.Pointer(&highBound)))
	for _, c := range []struct {
		highAt uint64
		code   Span
		err    error
	}{{high, Span{0x1000, 0x4000}, nil}, {wordSize, Span{}, target.ErrUnmapped}} {
		layout := Layout{fields: fields{"CodeCache::_low_bound": low, "CodeCache::_high_bound": c.highAt}}
		if err := layout.Update(live.New(self), nil, false); !errors.Is(err, c.err) || layout.Code != c.code {
			t.Errorf("got %+v and %v, want %+v and %v", layout.Code, err, c.code, c.err)
		}
	}
}
