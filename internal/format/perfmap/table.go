// Package perfmap names generated code from /tmp/perf-PID.map, where a runtime that is asked to lists what it
// has compiled. A line has an address and a size in hex, and a name. The file may be huge, stale or hostile.
package perfmap

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// Of a larger map only the end is read, and only the latest entries are kept.
	maxReadBytes = 256 << 20
	maxEntries   = 1 << 20
	// maxLineBytes is how much of a line is looked at.
	maxLineBytes = 4 << 10
	// markBytes is how much of the text that has been read must still be there for the rest to count as appended.
	markBytes = 64
)

// entry is a line of the map. Its name stays in the file until an address needs it.
type entry struct {
	start        uint64
	offset       int64
	size, length uint32
}

// table indexes a map as it grows.
type table struct {
	entries []entry // oldest first
	// end is where the last whole line ends, and mark holds the bytes before that.
	end  int64
	mark []byte
}

// parseLine takes a line with or without its end. Some runtimes begin their numbers with 0x.
func parseLine(line string) (start, size uint64, name string, ok bool) {
	var numbers [2]uint64
	for i := range numbers {
		line = strings.TrimLeft(line, " \t")
		end := strings.IndexAny(line, " \t")
		if end < 0 {
			return 0, 0, "", false
		}
		number, err := strconv.ParseUint(strings.TrimPrefix(line[:end], "0x"), 16, 64)
		if err != nil {
			return 0, 0, "", false
		}
		numbers[i], line = number, line[end:]
	}
	start, size, name = numbers[0], numbers[1], strings.TrimSpace(line)
	return start, size, name, name != "" && size <= math.MaxUint32 && start+size > start
}

// update reads what has been appended to a file of some size, or all of it if it has been written anew. A line
// without its end is still being written, and is left for later.
func (t *table) update(file io.ReaderAt, size int64) {
	if !bytes.Equal(markAt(file, t.end), t.mark) {
		*t = table{}
	}
	from := max(t.end, size-maxReadBytes)
	reader := bufio.NewReaderSize(io.NewSectionReader(file, from, size-from), maxLineBytes)
	// pending is the entry of the line that is being read. A line that began before from gives none.
	var pending entry
	for offset, isAtStart := from, from == t.end; ; {
		text, err := reader.ReadSlice('\n')
		if isAtStart {
			if start, size, _, ok := parseLine(string(text)); ok {
				pending = entry{start, offset, uint32(size), uint32(len(text))}
			}
		}
		offset, isAtStart = offset+int64(len(text)), err == nil
		if isAtStart {
			t.add(pending)
			t.end, pending = offset, entry{}
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	t.mark = markAt(file, t.end)
}

func markAt(file io.ReaderAt, end int64) []byte {
	mark := make([]byte, min(end, markBytes))
	n, _ := file.ReadAt(mark, end-int64(len(mark)))
	return mark[:n]
}

func (t *table) add(e entry) {
	if e.size == 0 {
		return
	}
	if len(t.entries) == maxEntries {
		t.entries = slices.Delete(t.entries, 0, maxEntries/4)
	}
	t.entries = append(t.entries, e)
}

// lookUp returns for each of some sorted addresses the name in the latest line that covers it, or "". One
// pass over the entries serves them all, however the entries overlap.
func (t *table) lookUp(file io.ReaderAt, addresses []uint64) []string {
	names := make([]string, len(addresses))
	// next leads from each address to the first one, from itself on, that no entry has covered.
	next := make([]int, len(addresses)+1)
	for i := range next {
		next[i] = i
	}
	open := func(i int) int {
		for next[i] != i {
			next[i] = next[next[i]]
			i = next[i]
		}
		return i
	}
	for _, e := range slices.Backward(t.entries) {
		first, _ := slices.BinarySearch(addresses, e.start)
		var name string
		for i := open(first); i < len(addresses) && addresses[i]-e.start < uint64(e.size); i = open(i) {
			if name == "" {
				name = e.name(file)
			}
			names[i], next[i] = name, i+1
		}
		if open(0) == len(addresses) {
			break
		}
	}
	return names
}

// name returns "" if the line is no longer in its place.
func (e entry) name(file io.ReaderAt) string {
	line := make([]byte, e.length)
	n, _ := file.ReadAt(line, e.offset)
	if start, size, name, ok := parseLine(string(line[:n])); ok && start == e.start && size == uint64(e.size) {
		return name
	}
	return ""
}
