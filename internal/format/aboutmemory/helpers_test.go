package aboutmemory

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// content returns a file's bytes, unpacked.
func content(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, err = io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
	}
	return data
}

// opened is a report as the tables see it.
type opened struct {
	*model.Recording
	dump  *model.Dump
	graph *ownership.Graph
}

func open(t testing.TB, data []byte) opened {
	t.Helper()
	recording, err := Read(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	dump, err := recording.Load(0)
	if err != nil {
		t.Fatal(err)
	}
	return opened{recording, dump, ownership.Resolve(dump.Processes)}
}

// node returns the first node at path, or nil.
func (o opened) node(path string) *ownership.Node {
	for n := range o.graph.Nodes {
		if o.graph.Nodes[n].Path == path {
			return &o.graph.Nodes[n]
		}
	}
	return nil
}

// complaints joins all that is said to be wrong.
func (o opened) complaints() string {
	all := o.Warnings
	for _, process := range o.dump.Processes {
		for _, problem := range process.Problems {
			all = append(all, problem.Text)
		}
		all = append(all, o.graph.Problems[process.Proc]...)
	}
	return strings.Join(all, "\n")
}

// report wraps records, each given as its fields after the process.
func report(records ...string) []byte {
	for i, record := range records {
		records[i] = `{"process":"app (pid 1)",` + record + `}`
	}
	return []byte(`{"version":1,"hasMozMallocUsableSize":true,"reports":[` + strings.Join(records, ",") + `]}`)
}
