package aboutmemory

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Write writes processes as a file that about:memory loads. It uses their names and
// their nodes, which are the leaves of plain trees.
func Write(w io.Writer, processes []Process) error {
	out := bufio.NewWriterSize(w, 64<<10)
	line := []byte(`{"version": 1, "hasMozMallocUsableSize": true, "reports": [`)
	separator := "\n"
	for _, process := range processes {
		for _, node := range loadable(process.Nodes) {
			line = appendText(append(append(line, separator...), `{"process": `...), process.Name)
			line = appendText(append(line, `, "path": `...), node.Path)
			line = fmt.Appendf(line, `, "kind": %d, "units": %d, "amount": %d, "description": `,
				slices.Index(kindNames, node.Kind), slices.Index(unitNames, node.Unit), node.Size.OrZero())
			if _, err := out.Write(append(appendText(line, node.Description), '}')); err != nil {
				return err
			}
			line, separator = line[:0], ",\n"
		}
	}
	if _, err := out.Write(append(line, "\n]}\n"...)); err != nil {
		return err
	}
	return out.Flush()
}

// appendText adds a JSON string. It writes only ASCII, because about:memory garbles UTF-8 in a gzipped file.
func appendText(line []byte, text string) []byte {
	line = append(line, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			line = append(line, '\\', byte(r))
		case r >= ' ' && r <= '~':
			line = append(line, byte(r))
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				line = fmt.Appendf(line, `\u%04x`, unit)
			}
		}
	}
	return append(line, '"')
}

// reservedRoots are properties of every JavaScript object. about:memory fails on a
// tree with such a name.
var reservedRoots = strings.Fields(`constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString
	valueOf __proto__ __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__`)

// loadable moves the nodes for which about:memory would refuse the whole file, and
// leaves out those that have no amount or unit to write.
func loadable(nodes []model.Node) []model.Node {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n model.Node) bool {
		return !n.Size.IsKnown() || !slices.Contains(unitNames, n.Unit) || !slices.Contains(kindNames, n.Kind)
	})
	unitOf, inner := map[string]string{Explicit: ""}, map[string]bool{}
	for i := range nodes {
		node := &nodes[i]
		root, _, isTree := strings.Cut(node.Path, "/")
		if _, seen := unitOf[root]; isTree && !seen {
			unitOf[root] = node.Unit
		}
		switch rest := node.Path[len(root):]; {
		case isTree && unitOf[root] != node.Unit:
			node.Path = fmt.Sprintf("%s (units %d)%s", root, slices.Index(unitNames, node.Unit), rest)
		case root == Explicit && (node.View || node.Kind == model.KindOther), slices.Contains(reservedRoots, root):
			node.Path = root + " (other)" + rest
		}
		markInner(inner, node.Path)
	}
	for i := range nodes {
		for node := &nodes[i]; inner[node.Path] && strings.Contains(node.Path, "/"); {
			node.Path += "/" + ownership.Unspecified
		}
	}
	return nodes
}

// markInner adds the ancestors of path, and returns how many were new.
func markInner(inner map[string]bool, path string) (added int) {
	for at := strings.LastIndexByte(path, '/'); at >= 0 && !inner[path[:at]]; at = strings.LastIndexByte(path[:at], '/') {
		inner[path[:at]] = true
		added++
	}
	return added
}
