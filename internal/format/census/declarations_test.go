package census

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// recordDumps writes a recording and reads it back. Without declares it is one as release 0.1 wrote it.
func recordDumps(t *testing.T, declares bool, events []model.Event, dumps ...model.Dump) *model.Recording {
	t.Helper()
	file := &storage{}
	w := NewWriter(file)
	w.info = encodeInfo(model.Info{})
	w.info.Declares = declares
	w.write(fileHeader())
	w.startSegment()
	for _, event := range events {
		w.Event(event)
	}
	for n := range dumps {
		w.Dump(&dumps[n], model.Totals{Time: time.Duration(n)})
	}
	if err := w.End(&model.End{}); err != nil {
		t.Fatal(err)
	}
	recording, err := read(file.data)
	if err != nil {
		t.Fatal(err)
	}
	return recording
}

func dumpWith(report model.Report) model.Dump {
	return model.Dump{Processes: []model.ProcessSample{{Proc: 1, Report: report}}}
}

func TestDeclarationsAreInferredOnlyForAFileThatHasNone(t *testing.T) {
	sized := func(bytes int64) model.Dump {
		return dumpWith(model.Report{Nodes: []model.Node{model.NewNode("malloc/partitions/a", model.Known(bytes))}})
	}
	for declares, want := range map[bool]model.Dialect{false: model.DialectTotals, true: model.DialectRanges} {
		recording := recordDumps(t, declares, []model.Event{{Kind: model.EventGC, Name: "major"}}, sized(1), sized(2))
		if isFull := recording.Events[0].Meaning == model.FullCollection; isFull == declares {
			t.Errorf("declares=%v: the event is %+v", declares, recording.Events[0])
		}
		scan := recording.Scanner()
		for n := range recording.Dumps {
			loaded, loadErr := recording.Load(n)
			glance, scanErr := scan(n)
			if err := errors.Join(loadErr, scanErr); err != nil {
				t.Fatal(err)
			}
			for _, dump := range []*model.Dump{loaded, glance.Dump} {
				if got := dump.Processes[0].Dialect; got != want || dump.Heaps.Of("go").Collected == declares {
					t.Errorf("declares=%v: dump %d has the dialect %q and %d heaps", declares, n, got, len(dump.Heaps))
				}
			}
		}
	}
}

func TestAScanFollowsDeclarationsThatChange(t *testing.T) {
	withRole := func(role model.Role) model.Heaps {
		return model.Heaps{{Name: "lisp", Parts: []model.Part{{Path: "cells", Role: role}}}}
	}
	dump := func(own, common model.Role, dialect model.Dialect) model.Dump {
		d := dumpWith(model.Report{Dialect: dialect, Heaps: withRole(own), Nodes: []model.Node{{Path: "lisp/cells"}}})
		d.Heaps = withRole(common)
		return d
	}
	dumps := []model.Dump{
		dump("a", "a", ""), dump("a", "a", ""), dump("b", "a", ""), dump("b", "b", ""),
		dump("b", "b", "c"), dump("b", "b", "c"),
	}
	scan := recordDumps(t, true, nil, dumps...).Scanner()
	for n, isSteady := range []bool{false, true, false, false, false, true} {
		glance, err := scan(n)
		if err != nil {
			t.Fatal(err)
		}
		got, want := glance.HeapsOf(&glance.Processes[0]), dumps[n].HeapsOf(&dumps[n].Processes[0])
		if !reflect.DeepEqual(got, want) || glance.Changes[0].Steady != isSteady {
			t.Errorf("dump %d has %+v and %+v, want %+v", n, got, glance.Changes[0], want)
		}
	}
}
