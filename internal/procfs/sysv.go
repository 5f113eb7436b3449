package procfs

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// Segment is one System V shared-memory segment.
type Segment struct {
	Key        uint32
	ID         uint64
	CreatorPID int
	Attached   int
	Size       model.Amount // resident and swapped
}

// ParseSegments reads the text of /proc/sysvipc/shm.
func ParseSegments(text []byte) []Segment {
	header, rows, _ := bytes.Cut(text, []byte("\n"))
	columns := strings.Fields(string(header))
	var segments []Segment
	for line := range bytes.Lines(rows) {
		fields := bytes.Fields(line)
		if len(fields) != len(columns) || len(fields) == 0 {
			continue
		}
		number := func(column string) model.Amount {
			if i := slices.Index(columns, column); i >= 0 {
				return parseScaled(fields[i], 1)
			}
			return model.Amount{}
		}
		key, _ := strconv.ParseInt(string(fields[0]), 10, 64)
		segments = append(segments, Segment{
			Key:        uint32(key),
			ID:         uint64(number("shmid").OrZero()),
			CreatorPID: int(number("cpid").OrZero()),
			Attached:   int(number("nattch").OrZero()),
			Size:       number("rss").Plus(number("swap")),
		})
	}
	return segments
}
