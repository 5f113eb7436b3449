// Package layout holds the source to its design.
package layout

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

const internal = "github.com/memcensus/memcensus/internal/"

// layers ranks the folders of internal/. One may import itself and lower ranks only.
var layers = map[string]int{
	"model": 0, "units": 0, "untrusted": 0,
	"analysis": 1, "symbol": 1, "heapgraph": 1,
	"format": 2,
	"source": 3, "table": 3, "supervise": 3,
	"coordinator": 4,
	"api":         5,
	"present":     6,
	"cli":         7,
}

func folderOf(importPath string) (string, bool) {
	rest, isOurs := strings.CutPrefix(importPath, internal)
	folder, _, _ := strings.Cut(rest, "/")
	return folder, isOurs
}

func TestImportsPointOneWay(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")
	list.Dir = testenv.Repo()
	output, err := list.Output()
	if err != nil || !strings.Contains(string(output), internal+"cli ") {
		t.Fatalf("go list gave %q, %v", output, err)
	}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		from, _ := folderOf(paths[0])
		rank, ranked := layers[from]
		if !ranked && from != "testenv" {
			t.Errorf("%s belongs to no layer", paths[0])
		}
		for _, path := range paths[1:] {
			to, isOurs := folderOf(path)
			theirRank, ranked := layers[to]
			if strings.HasPrefix(path, "github.com/memcensus/memcensus/sdk") || isOurs && to != from && (!ranked || theirRank >= rank) {
				t.Errorf("%s must not import %s", paths[0], path)
			}
		}
	}
}
