package layout

import (
	"go/ast"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

// sharedFolders act on what sources declare. Only sources, formats and the commands know a runtime.
var sharedFolders = []string{"analysis", "api", "daemon", "heapgraph", "model", "pace", "present", "recorder", "store", "table", "tree"}

// factTables hold text and no logic, with names that no declaration could carry.
var factTables = map[string]string{
	"present/prose/hints.go":           "help sentences for an empty table, which name programs that the recording lacks",
	"analysis/program/interpreters.go": "the options of each interpreter, by which a script is found among the arguments",
	"analysis/origin/known.go":         "the functions, files and libraries of allocators and runtimes, which a profile may name without a declaration",
	"analysis/usage/columns.go":        "the documented columns of the usage table",
}

var (
	// runtimeName matches the words of an identifier or a string.
	runtimeName = regexp.MustCompile(`(?i)\b(android|blink|chrom(e|ium)|c?python\d*|dalvik|firefox|g1|glibc|golang|hotspot|java|` +
		`(je|mi|tc)malloc|jvm|mozilla|nodejs|partition alloc|scudo|v8|zgc)\b`)
	// ambiguousName matches two names that are ordinary words too, where a string uses them as names.
	ambiguousName = regexp.MustCompile(`^(go|node)/|^go$|[a-z,] (Go|Node)\b`)
	wordBoundary  = regexp.MustCompile(`([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])`)
)

func namesRuntime(text string) bool {
	words := wordBoundary.ReplaceAllString(strings.ReplaceAll(text, "_", " "), "$1$3 $2$4")
	// JavaScript is a kind of memory in the web's own API.
	return runtimeName.MatchString(strings.ReplaceAll(words, "Java Script", "")) || ambiguousName.MatchString(text)
}

func TestARuntimesNameIsRecognized(t *testing.T) {
	for text, want := range map[string]bool{
		"isChromium": true, "CategoryV8": true, "JVMHeap": true, "go/heap": true, "a JVM or Node": true,
		"run it with Node": true, "mozilla-ipc": true, "partition_alloc": true, "NodeID": false, "cannot go on": false,
	} {
		if got := namesRuntime(text); got != want {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestSharedLayersNameNoRuntime(t *testing.T) {
	for name, file := range goFiles(t) {
		isContract := path.Dir(name) == "source"
		if !isContract && !slices.Contains(sharedFolders, folderOf(name)) || factTables[name] != "" {
			continue
		}
		for node := range ast.Preorder(file) {
			var text string
			switch node := node.(type) {
			case *ast.Ident:
				text = node.Name
			case *ast.BasicLit:
				text, _ = strconv.Unquote(node.Value)
			}
			isImport := slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path == node })
			if !isImport && namesRuntime(text) || text == internal+"format/wellknown" {
				t.Errorf("%s: %.80q knows a runtime; have its source declare what is needed", positions.Position(node.Pos()), text)
			}
		}
	}
}

func TestTheViewerNamesNoRuntime(t *testing.T) {
	comment := regexp.MustCompile(`(?s)/\*.*?\*/|(?m:(^|\s)//[^\n]*)`)
	files, _ := filepath.Glob(testenv.Repo("web", "src", "*", "*.ts*"))
	if len(files) == 0 {
		t.Fatal("the viewer's source has moved")
	}
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(comment.ReplaceAllString(string(text), "")) {
			if namesRuntime(line) {
				t.Errorf("%s knows a runtime: %s", name, line)
			}
		}
	}
}
