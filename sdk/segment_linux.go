package memcensus

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"
)

func segmentOf(mapping []byte) (Segment, error) {
	maps, err := os.Open("/proc/self/maps")
	if err != nil {
		return Segment{}, fmt.Errorf("memcensus: identify a segment: %w", err)
	}
	defer maps.Close()
	address := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(mapping))))
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		// start-end permissions offset major:minor inode path
		fields := strings.Fields(lines.Text())
		if len(fields) < 5 || !strings.HasSuffix(fields[1], "s") {
			continue
		}
		if start, end := hexPair(fields[0], "-"); start <= address && address < end {
			inode, _ := strconv.ParseUint(fields[4], 10, 64)
			return Segment{Device: deviceNumber(hexPair(fields[3], ":")), Inode: inode, Size: int64(len(mapping))}, nil
		}
	}
	if err := lines.Err(); err != nil {
		return Segment{}, fmt.Errorf("memcensus: identify a segment: %w", err)
	}
	return Segment{}, errors.New("memcensus: the memory is not shared; map it with MAP_SHARED, or report it with Node.At")
}

func hexPair(field, separator string) (first, second uint64) {
	left, right, _ := strings.Cut(field, separator)
	first, _ = strconv.ParseUint(left, 16, 64)
	second, _ = strconv.ParseUint(right, 16, 64)
	return first, second
}

// deviceNumber packs the kernel's 12-bit major and 20-bit minor as stat does.
func deviceNumber(major, minor uint64) uint64 { return minor&0xff | major<<8 | minor>>8<<20 }
