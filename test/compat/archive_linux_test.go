package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

// A line of archive.txt is a program, a recording's id, its fate and its last footprint.
func TestServeTakesUpAnOldFolder(t *testing.T) {
	eachFixture(t, "archive", func(t *testing.T, path string) {
		dir := filepath.Join(harness.Dir(t), "state")
		must(t, os.CopyFS(dir, os.DirFS(path)))
		program := harness.Start(t, harness.DaemonCommand(t, dir, "--name", "^no such program$"))
		daemon := &harness.Daemon{Program: program, URL: program.Line(), Dir: dir}

		var list struct {
			Programs []struct {
				Name       string
				Recordings []struct{ ID, Fate string }
			}
		}
		daemon.Call("ListPrograms", "{}", &list)
		var got []string
		for _, p := range list.Programs {
			for _, recording := range p.Recordings {
				var dumps struct{ Rows []struct{ Footprint float64 } }
				daemon.Call("GetTable", fmt.Sprintf(`{"program": %q, "recording": %q, "table": "dumps"}`, p.Name, recording.ID), &dumps)
				if len(dumps.Rows) > 0 {
					got = append(got, fmt.Sprintf("%q %s %q %.0f\n", p.Name, recording.ID, recording.Fate, dumps.Rows[len(dumps.Rows)-1].Footprint))
				}
			}
		}
		slices.Sort(got)
		if want := readFile(t, path+".txt"); strings.Join(got, "") != want {
			t.Errorf("serve offers\n%swant\n%s", strings.Join(got, ""), want)
		}
	})
}
