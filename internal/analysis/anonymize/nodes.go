package anonymize

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Names that the analyses depend on. They stay, whatever is said about them.
var (
	meaningfulRoots = setOf(model.GlobalRoot, model.SharedMemoryRoot, model.TracingRoot, ownership.WindowsHeap)
	// The discount of our own overhead looks for these below a heap.
	meaningfulElements = setOf("allocated_objects", "tracing_overhead", ownership.Unspecified)
	meaningfulEntries  = setOf("size", "effective_size", model.ResidentEntry)
)

// systemDirectories give away a file's path that was appended to a node's.
var systemDirectories = setOf("home", "Users", "tmp", "var", "mnt", "srv", "opt")

// markableElements is how many elements Node.PrivateElements has a bit for.
const markableElements = 64

// nodeNames filters the node paths of one dump. What becomes of an element
// depends on the path up to it and nothing else, so trees keep their shape.
type nodeNames struct {
	*scrubber
	// private holds the paths whose last element some node has marked.
	private map[string]bool
}

func newNodeNames(s *scrubber, processes []model.ProcessSample) nodeNames {
	names := nodeNames{s, map[string]bool{}}
	for i := range processes {
		for j := range processes[i].Nodes {
			node := &processes[i].Nodes[j]
			marks, end := node.PrivateElements, -1
			for ; marks != 0 && end < len(node.Path); marks >>= 1 {
				element, _, _ := strings.Cut(node.Path[end+1:], "/")
				end += 1 + len(element)
				if marks&1 != 0 {
					names.private[node.Path[:end]] = true
				}
			}
		}
	}
	return names
}

func (n nodeNames) node(node model.Node) model.Node {
	node.Path = n.path(node.Path)
	node.Unit, node.Description = n.label(node.Unit), n.text(node.Description)
	node.Entries = each(node.Entries, n.entry)
	node.Ranges = each(node.Ranges, func(r model.Range) model.Range {
		r.Category = n.category(r.Category)
		return r
	})
	return node
}

func (n nodeNames) entry(entry model.Entry) model.Entry {
	if !meaningfulEntries[entry.Name] {
		entry.Name = n.label(entry.Name)
	}
	entry.Unit, entry.Text = n.label(entry.Unit), n.value(entry.Text, entry.Private)
	return entry
}

func (n nodeNames) path(path string) string {
	if !n.anonymize {
		return path
	}
	elements := strings.Split(path, "/")
	end, hideRest := -1, false
	for i, element := range elements {
		end += 1 + len(element)
		marked := i < markableElements && n.private[path[:end]]
		id, isSuballocation := strings.CutPrefix(element, "__")
		switch {
		case meaningfulElements[element], i == 0 && (meaningfulRoots[element] || n.isOwnWord(element)):
		case isSuballocation && (consistsOf(id, hexDigits) || isReplacement(id)):
			// The id is a hash of the owner's path, against which a guess could be tested.
			elements[i] = "__" + n.hide(id)
		case marked || hideRest:
			elements[i] = n.hide(element)
		default:
			elements[i] = n.text(element)
		}
		hideRest = hideRest || startsLocation(element) || marked && i == markableElements-1
	}
	return strings.Join(elements, "/")
}

// startsLocation reports whether the elements after this one seem to be those
// of a URL or a file's path, as in "cache/https://host/a" or "script(/a/b.js)".
func startsLocation(element string) bool {
	return element == "" || systemDirectories[element] || strings.ContainsAny(element[len(element)-1:], ":=( ~") ||
		strings.Contains(element, ".") && startsAsDomain.MatchString(element)
}

// renewIDs replaces each id that is the hash of a path that has changed. after
// is the filtered copy of before.
func renewIDs(before, after []model.ProcessSample) {
	renewed := map[uint64]uint64{}
	for i := range before {
		for j := range before[i].Nodes {
			node := &before[i].Nodes[j]
			if node.ID == model.NodeID(node.Path) {
				renewed[node.ID] = model.NodeID(after[i].Nodes[j].Path)
			} else if _, seen := renewed[node.ID]; !seen {
				renewed[node.ID] = node.ID
			}
		}
	}
	for i := range after {
		p := &after[i]
		for j := range p.Nodes {
			p.Nodes[j].ID = renewed[p.Nodes[j].ID]
		}
		// An edge with a missing end has no effect, but holds the hash of that end's path.
		p.Edges = slices.DeleteFunc(slices.Clone(p.Edges), func(edge model.Edge) bool {
			_, hasSource := renewed[edge.Source]
			_, hasTarget := renewed[edge.Target]
			return !hasSource || !hasTarget
		})
		for j, edge := range p.Edges {
			p.Edges[j].Source, p.Edges[j].Target = renewed[edge.Source], renewed[edge.Target]
		}
	}
}
