// Package procfs parses the text files of /proc and of cgroup file systems,
// live or saved.
//
// The parsers work on bytes, match whole keys, skip what they do not know, and
// leave absent fields unknown: the files differ between kernels and sandboxes,
// and names in them need not be UTF-8.
package procfs

import (
	"bytes"

	"github.com/memcensus/memcensus/internal/model"
)

// maxAmount is far above any memory, and low enough for sums not to overflow.
const maxAmount = 1 << 56

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// cutField returns the first word of text, and what follows it.
func cutField(text []byte) (field, rest []byte) {
	start := 0
	for start < len(text) && isBlank(text[start]) {
		start++
	}
	end := start
	for end < len(text) && !isBlank(text[end]) {
		end++
	}
	return text[start:end], text[end:]
}

func parseDecimal(digits []byte) (value uint64, ok bool) {
	for _, c := range digits {
		if c < '0' || c > '9' || value > (1<<64-1-uint64(c-'0'))/10 {
			return 0, false
		}
		value = value*10 + uint64(c-'0')
	}
	return value, len(digits) > 0
}

func parseHex(digits []byte) (value uint64, ok bool) {
	for _, c := range digits {
		switch {
		case '0' <= c && c <= '9':
			value = value<<4 | uint64(c-'0')
		case 'a' <= c && c <= 'f':
			value = value<<4 | uint64(c-'a'+10)
		default:
			return 0, false
		}
	}
	return value, 0 < len(digits) && len(digits) <= 16
}

// parseScaled reads the number that text starts with, times unit.
func parseScaled(text []byte, unit uint64) model.Amount {
	digits, _ := cutField(text)
	value, ok := parseDecimal(digits)
	if !ok || value > maxAmount/unit {
		return model.Amount{}
	}
	return model.Known(int64(value * unit))
}

func parseKiB(text []byte) model.Amount { return parseScaled(text, 1024) }

// cutKey splits a "Key: value" line.
func cutKey(line []byte) (key, value []byte) {
	colon := bytes.IndexByte(line, ':')
	if colon < 0 {
		return nil, nil
	}
	return line[:colon], line[colon+1:]
}

// ParsePIDs reads a list of pids, as in task/TID/children and cgroup.procs.
func ParsePIDs(text []byte) []int {
	var pids []int
	for field := range bytes.FieldsSeq(text) {
		// A process outside our pid namespace is listed as 0.
		if pid, ok := parseDecimal(field); ok && pid > 0 && pid < 1<<31 {
			pids = append(pids, int(pid))
		}
	}
	return pids
}
