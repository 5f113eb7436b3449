package smaps

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/usage"
)

// oldSmaps is as kernels wrote it before 2.6.34, without the field Anonymous.
const oldSmaps = `08048000-08049000 r-xp 00000000 08:01 12 /bin/shop
Rss: 4 kB
Pss: 4 kB
Private_Dirty: 0 kB
09000000-09010000 rw-p 00000000 00:00 0 [heap]
Rss: 64 kB
Pss: 64 kB
Private_Dirty: 64 kB
b7000000-b7010000 rw-s 00000000 00:0f 9 /dev/shm/cache
Rss: 64 kB
Pss: 32 kB
Private_Dirty: 0 kB
`

func TestACopyWithoutAnonymousStillHasAFootprint(t *testing.T) {
	recording, err := Read(strings.NewReader(oldSmaps))
	if err != nil || recording.Dumps[0].Footprint != 96<<10 || !recording.Complete() {
		t.Errorf("got %+v, %v", recording, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(oldSmaps)
	f.Add("1000-2000 ---p 00000000 00:00 0 [rollup]\nPss: 4 kB\nPss_Anon: 4 kB\n")
	f.Add("1000-2000 rw-p 00000000 00:00 0 [anon:dalvik-main space]\nPss: 4 kB\n3000-4000 rw-p 00000000 00:00 0 [stack]\n" + oldSmaps)
	f.Fuzz(func(t *testing.T, text string) {
		recording, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		dump, _ := recording.Load(0)
		analyzed := ledger.Analyze(dump)
		if got := usage.Of(analyzed, 0); got.Method == usage.FromLedger && got.Total() != analyzed.Footprint.Shares[0].Bytes() {
			t.Errorf("the categories sum to %v, and the footprint is %v", got.Total(), analyzed.Footprint.Shares[0].Bytes())
		}
	})
}
