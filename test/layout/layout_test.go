// Package layout holds the source to its design.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

const internal = "github.com/memcensus/memcensus/internal/"

// layers lists the folders of internal/ from the bottom up. One may import itself and lower layers only.
var layers = [][]string{
	{"model", "units", "untrusted", "tree", "pace"},
	{"analysis", "heapgraph", "procfs", "symbol"},
	{"format"},
	{"devtools", "store", "target"},
	{"source", "supervise", "table"},
	{"recorder"},
	{"api"},
	{"present"},
	{"files"},
	{"report"},
	{"measure"},
	{"daemon"},
	{"cli"},
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, folderOf(path)) })
}

func folderOf(path string) string {
	folder, _, _ := strings.Cut(path, "/")
	return folder
}

// goFiles returns the files of internal/ for all systems, but for tests and generated code, by their paths in it.
func goFiles(t *testing.T) map[string]*ast.File {
	t.Helper()
	files, root := map[string]*ast.File{}, testenv.Repo("internal")
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata/") {
			return err
		}
		file, err := parser.ParseFile(positions, filepath.Join(root, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err == nil && !ast.IsGenerated(file) && folderOf(name) != "testenv" {
			files[name] = file
		}
		return err
	})
	if err != nil || files["model/heap.go"] == nil {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

var positions = token.NewFileSet()

// imports yields each file with each package of internal/ that it imports.
func imports(t *testing.T) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for name, file := range goFiles(t) {
			for _, spec := range file.Imports {
				imported, _ := strconv.Unquote(spec.Path.Value)
				if strings.HasPrefix(imported, "github.com/memcensus/memcensus/sdk") {
					t.Errorf("%s imports the SDK; the protocol is the contract", name)
				}
				if imported, isOurs := strings.CutPrefix(imported, internal); isOurs && !yield(name, imported) {
					return
				}
			}
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	for file, imported := range imports(t) {
		switch {
		case layerOf(file) < 0:
			t.Errorf("%s belongs to no layer", file)
		case folderOf(imported) != folderOf(file) && (layerOf(imported) < 0 || layerOf(imported) >= layerOf(file)):
			t.Errorf("%s must not import %s", file, imported)
		}
	}
}

// sourceOf returns the folder of the source or platform that a path belongs to, or "" for what sources share.
func sourceOf(path string) string {
	match := regexp.MustCompile(`^source/((allocator|browser|platform|runtime)/)?(\w+)(/|$)`).FindStringSubmatch(path)
	if match == nil || slices.Contains([]string{"agent", "all", "allocator", "sourcetest"}, match[3]) {
		return ""
	}
	return strings.TrimSuffix(match[0], "/")
}

func TestOnlyTheRegistryAndTheCommandsImportASource(t *testing.T) {
	for file, imported := range imports(t) {
		assembles := strings.HasPrefix(file, "source/all/") || layerOf(file) >= layerOf("measure")
		if sourceOf(imported) != "" && sourceOf(imported) != sourceOf(file) && !assembles {
			t.Errorf("%s must not import %s", file, imported)
		}
	}
}

func TestNoAssignmentHidesInAHeader(t *testing.T) {
	isError := func(e ast.Expr) bool { return slices.Contains([]string{"err", "_"}, types.ExprString(e)) }
	for _, file := range goFiles(t) {
		for node := range ast.Preorder(file) {
			var header ast.Stmt
			switch node := node.(type) {
			case *ast.IfStmt:
				header = node.Init
			case *ast.SwitchStmt:
				header = node.Init
			}
			_, hides := header.(*ast.IncDecStmt)
			if assignment, ok := header.(*ast.AssignStmt); ok && assignment.Tok != token.DEFINE {
				hides = slices.ContainsFunc(assignment.Lhs, func(e ast.Expr) bool { return !isError(e) })
			}
			if hides {
				t.Errorf("%s: give the assignment a line of its own", positions.Position(header.Pos()))
			}
		}
	}
}
