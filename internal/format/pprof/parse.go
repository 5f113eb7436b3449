package pprof

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"github.com/memcensus/memcensus/internal/format/protowalk"
)

// The library holds a whole profile in memory, at some hundred bytes a record.
const (
	// MaxBytes is the size of the largest profile that Read takes, uncompressed.
	MaxBytes = 128 << 20
	// MaxRecords limits its samples, locations, functions and strings together,
	// or the lines of a text profile.
	MaxRecords = 4_000_000
)

var errNotPprof = errors.New("not a pprof profile; a Go program serves one at /debug/pprof/heap")

func parse(data []byte) (parsed *profile.Profile, err error) {
	switch text := trimText(data); {
	case bytes.HasPrefix(data, binaryCPUHeader):
		return nil, notHeapError("cpu")
	case textHeader.Match(text):
		text = withNewlines(text)
		if bytes.Count(text, []byte("\n")) > MaxRecords {
			return nil, limitError(MaxRecords, "lines")
		}
		parsed, err = parseText(text)
	case !isProto(data[:min(len(data), 4<<10)]):
		return nil, errNotPprof
	case countFields(data) > MaxRecords:
		return nil, limitError(MaxRecords, "records")
	default:
		parsed, err = profile.ParseUncompressed(data)
		if err == nil {
			err = parsed.CheckValid()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the pprof profile is damaged or cut short (%w); copy or take it again", err)
	}
	return parsed, nil
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("the pprof profile is cut short (%w); copy or take it again", err)
	case err != nil:
		return nil, fmt.Errorf("read the pprof profile: %w", err)
	case len(data) > MaxBytes:
		return nil, limitError(MaxBytes>>20, "MiB")
	}
	return data, nil
}

func countFields(message []byte) (count int) {
	for m := protowalk.Parse(message, new(bool)); m.Next(); {
		count++
	}
	return count
}

func limitError(limit int, unit string) error {
	return fmt.Errorf("the pprof profile is over the limit of %d %s; "+
		"cut it down with `go tool pprof -proto -focus REGEX`", limit, unit)
}

func notHeapError(measured string) error {
	return fmt.Errorf("this pprof profile measures %.80q, not the heap in use; "+
		"take a heap profile, such as /debug/pprof/heap or that of `go test -memprofile`", measured)
}
