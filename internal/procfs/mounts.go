package procfs

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// Mount is one line of /proc/PID/mountinfo.
type Mount struct {
	Device  uint64
	Root    string // the directory of the file system that is mounted
	Point   string
	Type    string
	Options []string // of the file system, not of the mount
}

// ParseMounts reads the text of /proc/PID/mountinfo.
func ParseMounts(text []byte) []Mount {
	var mounts []Mount
	for line := range bytes.Lines(text) {
		fields := strings.Split(strings.TrimRight(string(line), "\r\n"), " ")
		separator := slices.Index(fields, "-")
		if separator < 6 || len(fields) < separator+4 {
			continue
		}
		majorText, minorText, _ := strings.Cut(fields[2], ":")
		major, okMajor := parseDecimal([]byte(majorText))
		minor, okMinor := parseDecimal([]byte(minorText))
		if !okMajor || !okMinor {
			continue
		}
		mounts = append(mounts, Mount{
			Device:  Device(major, minor),
			Root:    unescapeOctal(fields[3]),
			Point:   unescapeOctal(fields[4]),
			Type:    fields[separator+1],
			Options: strings.Split(fields[separator+3], ","),
		})
	}
	return mounts
}

// unescapeOctal undoes the kernel's "\040" for a space.
func unescapeOctal(text string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+4 <= len(text) {
			if c, err := strconv.ParseUint(text[i+1:i+4], 8, 8); err == nil {
				plain.WriteByte(byte(c))
				i += 3
				continue
			}
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}
