package linux

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target/live"
)

// maxStackThreads bounds the cost of finding thread stacks.
const maxStackThreads = 4096

// readStackPointers asks the kernel where each sleeping thread's stack is. That
// does not stop the thread.
func (d *reader) readStackPointers(m *member) []uint64 {
	if m.stat.ThreadCount <= 1 {
		return nil
	}
	var pointers []uint64
	tids, _ := d.files.listNumbers(procDir(m.proc.PID) + "/task")
	for _, tid := range tids[:min(len(tids), maxStackThreads)] {
		text, err := d.files.read(threadDir(m.proc.PID, tid) + "/syscall")
		if isDenied(err) {
			break
		}
		if pointer, ok := procfs.ParseStackPointer(text); ok {
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

// markInnerGuardedStacks finds the stacks whose guard is no mapping of its own. Newer
// glibc marks their first page with MADV_GUARD_INSTALL, which only pagemap shows, and
// neighbouring stacks then merge into one mapping.
func markInnerGuardedStacks(m *member, maps []model.Mapping, pointers []uint64) {
	slices.Sort(pointers)
	var candidates []*model.Mapping
	for i := range maps {
		mapping := &maps[i]
		next, _ := slices.BinarySearch(pointers, mapping.Start)
		if mapping.Category == model.CategoryAnonymous && next < len(pointers) && pointers[next] < mapping.End() {
			candidates = append(candidates, mapping)
		}
	}
	if len(candidates) == 0 {
		return
	}
	pages, err := live.OpenPagemap(m.tid)
	if err != nil {
		return
	}
	defer pages.Close()
	for _, mapping := range candidates {
		_ = pages.Walk(mapping.Start, 1, func(page procfs.Page) {
			if page.Guard() {
				mapping.Category = model.CategoryStacks
			}
		})
	}
}
