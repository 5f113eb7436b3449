package meminfo

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
)

const small = `Uptime: 1 Realtime: 2
** MEMINFO in pid 7 [com.example.app:sync] **
                   Pss  Private  Private  SwapPss     Heap     Heap     Heap
                 Total    Dirty    Clean    Dirty     Size    Alloc     Free
                ------   ------   ------   ------   ------   ------   ------
  Native Heap      110      100        0        4      200      150       50
    GL mtrack       40       40        0        0
        TOTAL      154      140        0        4      200      150       50
 App Summary
           Java Heap:        0
 Objects
               Views:        3         ViewRootImpl:        1
`

func FuzzTheLedgerSums(f *testing.F) {
	f.Add(small)
	f.Fuzz(func(t *testing.T, text string) {
		recording, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		dump, _ := recording.Load(0)
		book, sum := ledger.Analyze(dump), int64(0)
		for i := range dump.Processes {
			for _, row := range book.Rows(i) {
				sum += row.Bytes
			}
		}
		if sum != recording.Dumps[0].Footprint {
			t.Errorf("the ledgers sum to %d, and the footprint is %d", sum, recording.Dumps[0].Footprint)
		}
	})
}
