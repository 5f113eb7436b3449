package format

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

func unwrapped(content []byte) (string, error) {
	input := &Input{}
	defer input.Close()
	if err := input.unwrap(bytes.NewReader(content)); err != nil {
		return "", err
	}
	text, err := io.ReadAll(input)
	return string(text), err
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(content)
	_ = packer.Close()
	return packed.Bytes()
}

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "** MEMINFO in pid 7 [café 🙂] **\r\n"
	marked := "\ufeff" + text
	little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(marked)))
	big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(marked)))
	for name, content := range map[string][]byte{
		"UTF-8": []byte(marked), "UTF-16LE": little, "UTF-16BE": big, "gzipped twice": gzipped(gzipped(little)),
	} {
		if got, err := unwrapped(content); got != text {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

func TestUnpackingNamesItsLimits(t *testing.T) {
	for want, content := range map[string][]byte{
		"limit of 3 layers": gzipped(gzipped(gzipped(gzipped([]byte("x"))))),
		"limit of 2 GiB":    []byte("\x28\xb5\x2f\xfd\x00\xb0\x09\x00\x00x"), // a window of 4 GiB
	} {
		if _, err := unwrapped(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASnapshotWithSortedKeysIsAHeapDump(t *testing.T) {
	snapshot := `{"edges": [` + strings.Repeat("0, 0, 0, ", headSize) + `0, 0, 0], "nodes": [0, 0, 1, 8, ` + strconv.Itoa(headSize+1) + `],
		"snapshot": {"meta": {"edge_fields": ["type", "name_or_index", "to_node"], "edge_types": [["element"]],
		"node_fields": ["type", "name", "id", "self_size", "edge_count"], "node_types": [["object"]]}}, "strings": ["Thing"]}`
	input := &Input{}
	if err := input.unwrap(strings.NewReader(snapshot)); err != nil {
		t.Fatal(err)
	}
	graph, err := ReadHeap(input, heapgraph.Options{})
	if err != nil || graph.Partial || graph.Class(0).Name != "Thing" {
		t.Fatalf("got %+v, %v", graph, err)
	}
}
