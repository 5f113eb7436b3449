package procfs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	// MaxMappings is four times the largest vm.max_map_count in common use.
	MaxMappings = 4 << 20
	// MaxLineBytes leaves room for a path far beyond PATH_MAX, which the kernel
	// does print.
	MaxLineBytes = 1 << 20
)

// MapsReader parses /proc/PID/maps and smaps. It keeps its buffer from one file
// to the next.
type MapsReader struct {
	buffer []byte
}

// Read appends the mappings in text to maps, in address order and without
// overlaps. The kernel prints a few at a time, so a process that changes its
// mappings can show a range twice; the later reading then stands.
func (r *MapsReader) Read(text io.Reader, maps []model.Mapping) ([]model.Mapping, error) {
	if r.buffer == nil {
		r.buffer = make([]byte, 16<<10)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(r.buffer, MaxLineBytes)
	lastPath := ""
	for lines.Scan() {
		line := lines.Bytes()
		if len(line) > 0 && 'A' <= line[0] && line[0] <= 'Z' {
			if len(maps) > 0 && mayMatter(line) {
				SetMappingField(&maps[len(maps)-1], line)
			}
			continue
		}
		mapping, path, ok := ParseMapping(line)
		if !ok {
			continue
		}
		if len(path) > 0 {
			if string(path) != lastPath {
				lastPath = string(path)
			}
			mapping.Path = lastPath
		}
		for len(maps) > 0 && maps[len(maps)-1].End() > mapping.Start {
			maps = maps[:len(maps)-1]
		}
		if len(maps) == MaxMappings {
			return nil, fmt.Errorf("more than the limit of %d mappings", MaxMappings)
		}
		maps = append(maps, mapping)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("a mapping's line is longer than the limit of %d bytes", MaxLineBytes)
	}
	return maps, lines.Err()
}

// ParseMapping reads the line that opens a mapping: "start-end perms offset major:minor inode path".
func ParseMapping(line []byte) (m model.Mapping, path []byte, ok bool) {
	addresses, line := cutField(line)
	perms, line := cutField(line)
	offset, line := cutField(line)
	device, line := cutField(line)
	inode, line := cutField(line)

	start, end, okRange := parseHexPair(addresses, '-')
	major, minor, okDevice := parseHexPair(device, ':')
	if !okRange || !okDevice || end < start || len(perms) != 4 {
		return m, nil, false
	}
	m.Start, m.Size = start, end-start
	m.Offset, _ = parseHex(offset)
	m.File.Device = Device(major, minor)
	m.File.Inode, _ = parseDecimal(inode)
	for i, bit := range [...]model.Perms{model.PermRead, model.PermWrite, model.PermExec, model.PermShared} {
		if perms[i] == "rwxs"[i] {
			m.Perms |= bit
		}
	}
	return m, bytes.TrimLeft(line, " "), true
}

func parseHexPair(text []byte, separator byte) (first, second uint64, ok bool) {
	at := bytes.IndexByte(text, separator)
	if at < 0 {
		return 0, 0, false
	}
	first, okFirst := parseHex(text[:at])
	second, okSecond := parseHex(text[at+1:])
	return first, second, okFirst && okSecond
}

// mayMatter is a quick filter on the lines of smaps. It rejects the fields that we never use, and
// zeros, except of the fields that older kernels lack.
func mayMatter(line []byte) bool {
	if len(line) < 8 || line[0] == 'K' || line[0] == 'M' || line[1] == 'i' || line[1] == 'e' {
		return false // KernelPageSize, MMUPageSize, Size, Referenced, …
	}
	return string(line[len(line)-5:]) != " 0 kB" || line[3] == '_' || line[4] == 'P'
}

// SetMappingField takes one line of smaps, such as "Rss: 4 kB", into its mapping.
func SetMappingField(m *model.Mapping, line []byte) {
	key, value := cutKey(line)
	var field *int64
	switch string(key) {
	case "Rss":
		field = &m.RSS
	case "Pss":
		field = &m.PSS
	case "Private_Clean":
		field = &m.PrivateClean
	case "Private_Dirty":
		field = &m.PrivateDirty
	case "Shared_Clean":
		field = &m.SharedClean
	case "Shared_Dirty":
		field = &m.SharedDirty
	case "Anonymous":
		field = &m.Anonymous
	case "LazyFree":
		field = &m.LazyFree
	case "Swap":
		field = &m.Swap
	case "Private_Hugetlb":
		field = &m.PrivateHugetlb
	case "Shared_Hugetlb":
		field = &m.SharedHugetlb
	case "Pss_Dirty":
		m.PSSDirty = parseKiB(value)
	case "SwapPss":
		m.SwapPSS = parseKiB(value)
	case "VmFlags":
		// Not "Locked": that is proportional, and some kernels copy Pss into it.
		m.Pinned = bytes.Contains(value, []byte(" lo"))
		m.NoReserve = bytes.Contains(value, []byte(" nr"))
		m.DontFork = bytes.Contains(value, []byte(" dc"))
	}
	if field != nil {
		*field = parseKiB(value).OrZero()
	}
}

// Device returns the number that stat gives for a device on Linux.
func Device(major, minor uint64) uint64 {
	return major&0xfff<<8 | major&0xfffff000<<32 | minor&0xff | minor&0xffffff00<<12
}
