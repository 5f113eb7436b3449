package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/testenv"
)

// Each sample is a real capture of three detailed dumps, which is over within period.
const (
	dumpsInSample = 3
	period        = 6 * time.Second
)

var samples = map[string]struct {
	file, opening, closing string
	// again returns the sample's records as the n-th repetition has them.
	again func(sample []byte, n int) []byte
}{
	"proto": {"public-proto.pftrace.gz", "", "", laterPackets},
	"json":  {"public-json.json.gz", `{"traceEvents":[`, "{}]}", laterEvents},
}

// generate repeats a sample until the trace has a size.
func generate(name, path string, size int64) (written int64, dumps int, err error) {
	kind, known := samples[name]
	if !known {
		return 0, 0, fmt.Errorf("there is no format %q; use proto or json", name)
	}
	input, err := format.Open(testenv.Repo("..", "shared", "chromium", kind.file))
	if err != nil {
		return 0, 0, err
	}
	defer input.Close()
	sample, err := io.ReadAll(input)
	if err != nil {
		return 0, 0, err
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, 0, err
	}
	out := bufio.NewWriter(file)
	_, _ = out.WriteString(kind.opening)
	for n := 0; written < size; n++ {
		length, _ := out.Write(kind.again(sample, n))
		if length == 0 {
			break
		}
		written, dumps = written+int64(length), dumps+dumpsInSample
	}
	_, _ = out.WriteString(kind.closing)
	return written, dumps, errors.Join(out.Flush(), file.Close())
}

// laterPackets moves the packets that name their clock, as those of dumps do.
func laterPackets(sample []byte, n int) (moved []byte) {
	const timestamp, clock = 8, 58
	for len(sample) > 0 {
		packet, size := protowire.ConsumeBytes(sample[1:])
		sample = sample[1+size:]
		var at uint64
		var hasClock bool
		for rest := packet; len(rest) > 0; {
			field, _, size := protowire.ConsumeField(rest)
			hasClock = hasClock || field == clock
			if field == timestamp {
				at, _ = protowire.ConsumeVarint(rest[1:])
			}
			rest = rest[size:]
		}
		if hasClock && at > 0 {
			// Of a field that is given twice, the last holds.
			packet = protowire.AppendTag(bytes.Clone(packet), timestamp, protowire.VarintType)
			packet = protowire.AppendVarint(packet, at+uint64(n)*uint64(period))
		}
		moved = protowire.AppendBytes(protowire.AppendTag(moved, 1, protowire.BytesType), packet)
	}
	return moved
}

var timeField = regexp.MustCompile(`"ts":\d+`)

// laterEvents moves the sample's events, which have a line each, and gives them new ids.
func laterEvents(sample []byte, n int) (moved []byte) {
	for line := range bytes.Lines(sample) {
		line, _, _ = bytes.Cut(line, []byte(`],"metadata"`))
		line = bytes.TrimRight(line, ",\n")
		if !bytes.HasPrefix(line, []byte(`{"args"`)) {
			continue
		}
		// The other keys follow the arguments.
		keys := bytes.LastIndex(line, []byte(`"cat":`))
		tail := timeField.ReplaceAllFunc(line[keys:], func(field []byte) []byte {
			at, _ := strconv.ParseInt(string(field[len(`"ts":`):]), 10, 64)
			return fmt.Appendf(nil, `"ts":%d`, at+int64(n)*period.Microseconds())
		})
		tail = bytes.Replace(tail, []byte(`"id":"0x`), fmt.Appendf(nil, `"id":"0x%x`, n), 1)
		moved = append(append(append(moved, line[:keys]...), tail...), ",\n"...)
	}
	return moved
}
