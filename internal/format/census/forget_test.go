package census

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

func TestEndedProcessesAreLetGoAndMayStillBeSpokenOf(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "churn.census"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w := NewWriter(file)
	_ = w.Begin(model.Info{})
	const last = 100
	for n := 1; n <= last; n++ {
		id, now := model.ProcessID(n%last+1), time.Duration(n)*time.Second
		if n == last {
			id = 2 // long gone
		} else {
			w.Proc(model.ProcessInfo{ID: id, Exit: &model.Exit{Time: now + time.Millisecond}})
		}
		w.Dump(&model.Dump{Time: now, Processes: []model.ProcessSample{{Proc: id, Maps: make([]model.Mapping, 1+n%7)}}}, model.Totals{Time: now})
		if held := len(w.segment.last); held > 10 {
			t.Fatalf("after %d processes the writer holds %d tables", n, held)
		}
	}
	_ = w.End(&model.End{})
	recording, err := Read(file, w.size)
	if err != nil {
		t.Fatal(err)
	}
	for n := 1; n <= last; n++ {
		if dump, err := recording.Load(n - 1); err != nil || len(dump.Processes[0].Maps) != 1+n%7 {
			t.Fatalf("dump %d is %+v, %v", n-1, dump, err)
		}
	}
}
