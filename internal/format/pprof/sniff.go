package pprof

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"google.golang.org/protobuf/encoding/protowire"
)

// Fields of the Profile message.
const (
	fieldSampleType  = 1
	fieldStringTable = 6
	fieldPeriodType  = 11
	fieldComment     = 13
	lastField        = 15
)

// textHeader matches the first line of a heap profile of gperftools, Go or jemalloc.
var textHeader = regexp.MustCompile(`^(heap profile: *\d+: *\d+ *\[|heap_v2/\d+\s)`)

// binaryCPUHeader opens a CPU profile of gperftools: the 64-bit words 0 and 3.
var binaryCPUHeader = []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00")

// Sniff reports whether a file is a pprof profile, given its first 4 KiB after
// decompression. Profiles of other things than the heap count too, so that Read
// can say what is wrong with them.
func Sniff(head []byte) bool {
	return textHeader.Match(trimText(head)) || bytes.HasPrefix(head, binaryCPUHeader) || isProto(head)
}

func trimText(text []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(text, []byte("\uFEFF")), " \t\r\n")
}

// isProto reports whether head starts a binary profile, which has no magic number. Every field must
// have its proper type, and one must be typical: a value type, or the empty
// string that opens the string table.
func isProto(head []byte) bool {
	typical := false
	for len(head) > 0 {
		number, kind, size := protowire.ConsumeField(head)
		if size < 0 {
			return typical && errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF)
		}
		isMessage := number <= fieldStringTable || number == fieldPeriodType
		switch {
		case number > lastField:
			return typical // from a newer version, if all was well so far
		case isMessage && kind != protowire.BytesType,
			!isMessage && kind != protowire.VarintType && number != fieldComment:
			return false
		case number == fieldSampleType:
			typical = isValueType(head[:size])
			if !typical {
				return false
			}
		case number == fieldStringTable && size == 2:
			typical = true
		}
		head = head[size:]
	}
	return typical
}

// isValueType reports whether a field holds nothing but the numbers 1 and 2.
func isValueType(field []byte) bool {
	_, _, tagSize := protowire.ConsumeTag(field)
	message, _ := protowire.ConsumeBytes(field[tagSize:])
	if len(message) == 0 {
		return false
	}
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 || number > 2 || kind != protowire.VarintType {
			return false
		}
		message = message[size:]
	}
	return true
}
