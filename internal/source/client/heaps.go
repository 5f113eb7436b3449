package client

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// heapName matches the names that a client may give a heap. Such a name is a root of nodes and of ledger rows.
var heapName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// reservedNames are the roots whose meaning no client may change.
var reservedNames = []string{
	model.CategoryMalloc, model.CategoryStacks, model.CategoryCode, model.CategoryFile, model.CategoryAnonymous,
	model.CategoryShared, model.CategoryPageTables, model.MmapHeap,
	model.GlobalRoot, model.SharedMemoryRoot, model.TracingRoot,
}

// objectsRole is the protocol's word for a path of Heap.Objects, and roles has its other words.
const objectsRole = "objects"

var roles = map[string]model.Role{"young": model.RoleYoung, "free": model.RoleFree, "metadata": model.RoleMetadata}

// readHeap takes a "heap" record.
func (s *section) readHeap(r *record) {
	heap := model.Heap{Name: r.name(r.field()), Parent: r.name(r.option("parent"))}
	heap.Collected, heap.Usage = r.flag("collected"), readUsage(r)
	for _, name := range []string{heap.Name, cmp.Or(heap.Parent, heap.Name)} {
		if !heapName.MatchString(name) {
			r.failf(`%.80q is no name for a heap; use a letter and up to 63 more letters, digits, "_" and "-"`, name)
		}
	}
	if slices.Contains(reservedNames, heap.Name) {
		r.failf("the root %q has a meaning of its own; choose another name for the heap", heap.Name)
	}
	s.heaps = append(s.heaps, heap)
	s.used.heaps++
}

// readPart takes a "part" record, which adds to the latest heap. A role of a later release counts as live.
func (s *section) readPart(r *record) {
	if len(s.heaps) == 0 {
		r.failf("its %q record comes before any heap", r.verb)
		return
	}
	heap := &s.heaps[len(s.heaps)-1]
	p, role := s.readPath(r), r.field()
	part := model.Part{Path: p.text, Role: roles[role], Usage: readUsage(r)}
	switch elements := strings.Split(p.text, "/"); {
	case p.private != 0:
		r.failf(`a part of the heap %q has a private element; write "*" in its place`, heap.Name)
	case len(p.text) > maxNameBytes:
		r.failf("the path of a part of the heap %q is longer than %d bytes", heap.Name, maxNameBytes)
	case slices.Contains(elements, "**"):
		r.failf(`a part of the heap %q has the element "**"; write one "*" for each element`, heap.Name)
	case role == objectsRole && slices.Contains(elements, "*"):
		r.failf(`the objects of the heap %q cannot have "*" in their path; name the node above it`, heap.Name)
	}
	if role == objectsRole {
		heap.Objects = append(heap.Objects, p.text)
	}
	if role != objectsRole || part.Usage != "" {
		heap.Parts = append(heap.Parts, part)
	}
	if len(heap.Parts) > maxHeapParts || len(heap.Objects) > maxHeapParts {
		r.failf(`the heap %q has more than %d parts; let "*" stand for the elements that vary`, heap.Name, maxHeapParts)
	}
}

// readUsage returns the option "usage", or "" if it is absent or a category of a later release.
func readUsage(r *record) model.UsageCategory {
	if at := slices.Index(model.UsageCategories[:], model.UsageCategory(r.option("usage"))); at >= 0 {
		return model.UsageCategories[at]
	}
	return ""
}

// resolveHeaps returns the declarations of an answer, and adds to its sections the edges that they
// imply. partial is true if a provider is missing, which explains a missing parent.
func resolveHeaps(sections []*section, partial bool, problems *problems) model.Heaps {
	var declared model.Heaps
	declarer := map[string]*section{}
	for _, s := range sections {
		for _, heap := range s.heaps {
			if declarer[heap.Name] == nil {
				declared, declarer[heap.Name] = append(declared, withBuiltIn(heap)), s
			} else if !reflect.DeepEqual(*declared.Of(heap.Name), withBuiltIn(heap)) {
				problems.addf("provider %q: a second, different declaration of the heap %q is left out", s.provider, heap.Name)
			}
		}
	}
	var heaps model.Heaps
	for _, heap := range declared {
		all, s := slices.Concat(declared, wellknown.Heaps), declarer[heap.Name]
		if err := checkParents(all, &heap); err != nil {
			if !partial {
				problems.addf("provider %q: the declaration of the heap %q is left out because %v", s.provider, heap.Name, err)
			}
			continue
		}
		if heap.Parent != "" && needsEdge(sections, heap.Name) {
			allocator := cmp.Or(all.Of(heap.Parent).ObjectsPath(), heap.Parent)
			target := path{text: allocator, depth: strings.Count(allocator, "/") + 1}
			s.nodes = append(s.nodes, model.Node{ID: model.NodeID(heap.Name), Path: heap.Name})
			s.links = append(s.links, link{source: len(s.nodes) - 1, target: target, suballocation: true})
		}
		// Every dump has the built-in declarations, so the process needs no copy of one.
		if !reflect.DeepEqual(heap, *wellknown.Heaps.Of(heap.Name)) {
			heaps = append(heaps, heap)
		}
	}
	return heaps
}

// withBuiltIn completes a client's declaration from memcensus's own for a heap of that name, if there
// is one. That has what the protocol cannot say, such as advice, and the parts of other sources' nodes.
func withBuiltIn(declared model.Heap) model.Heap {
	heap := *wellknown.Heaps.Of(declared.Name)
	heap.Name, heap.Title = declared.Name, cmp.Or(heap.Title, declared.Name)
	heap.Parent, heap.Collected, heap.Usage = declared.Parent, declared.Collected, cmp.Or(declared.Usage, heap.Usage)
	if len(declared.Objects) > 0 {
		heap.Objects = declared.Objects
	}
	var added []model.Part
	builtIn := slices.Clone(heap.Parts)
	for _, part := range declared.Parts {
		if at := slices.IndexFunc(builtIn, func(p model.Part) bool { return p.Path == part.Path }); at >= 0 {
			builtIn[at].Role, builtIn[at].Usage = part.Role, part.Usage
		} else {
			added = append(added, part)
		}
	}
	heap.Parts = slices.Concat(added, builtIn)
	return heap
}

// checkParents returns an error unless a heap's chain of parents ends in a heap that maps its own memory.
func checkParents(all model.Heaps, heap *model.Heap) error {
	for range len(all) + 1 {
		if heap.Parent == "" {
			return nil
		}
		parent := all.Of(heap.Parent)
		if parent.Name == "" {
			return fmt.Errorf(`no heap is named %q; declare it, or make "malloc" the parent`, heap.Parent)
		}
		heap = parent
	}
	return fmt.Errorf("its parents form a cycle through %q", heap.Name)
}

// needsEdge reports whether a heap has nodes, none of which says where it lies.
func needsEdge(sections []*section, heap string) (hasNodes bool) {
	for _, s := range sections {
		for i := range s.nodes {
			if node := &s.nodes[i]; model.Under(node.Path, heap) {
				if len(node.Ranges) > 0 {
					return false
				}
				hasNodes = true
			}
		}
		for _, l := range s.links {
			if model.Under(s.nodes[l.source].Path, heap) && !model.Under(l.target.text, heap) {
				return false
			}
		}
	}
	return hasNodes
}
