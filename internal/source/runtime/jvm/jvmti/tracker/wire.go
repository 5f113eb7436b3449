// Package tracker follows the allocations of one JVM from what the JVMTI agent sends. It
// trusts none of it. The records are defined in agents/jvmti/src/wire.h.
package tracker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	version        = 1
	headerBytes    = 8
	maxRecordBytes = 64 << 10
)

// Off is the interval at which nothing is tracked.
const Off = -1

const (
	kindHello = iota + 1
	kindFailure
	kindStatus
	kindThread
	kindClass
	kindMethod
	kindModule
	kindStack
	kindAllocate
	kindFree
	kindPause
	kindReference
	kindDelete
)

// Record is one message of the agent. What it lacks reads as 0 or "".
type Record struct {
	kind         byte
	words, texts []byte
}

func (r Record) wordCount() int { return len(r.words) / 8 }

func (r Record) word(i int) uint64 {
	if i >= r.wordCount() {
		return 0
	}
	return binary.NativeEndian.Uint64(r.words[8*i:])
}

func (r Record) text(i int) string {
	var text []byte
	for rest := r.texts; i >= 0; i-- {
		text, rest, _ = bytes.Cut(rest, []byte{0})
	}
	return string(text)
}

// Reader reads records.
type Reader struct {
	input *bufio.Reader
	// PID is the one in the hello, once Token has read that.
	PID int
}

// NewReader returns a reader of an agent's stream.
func NewReader(stream io.Reader) Reader {
	return Reader{input: bufio.NewReaderSize(stream, 2*maxRecordBytes)}
}

// ErrDamaged reports a stream that no agent would send.
var ErrDamaged = errors.New("the agent's messages are damaged")

// Next returns a record that is valid until the next call.
func (r *Reader) Next() (Record, error) {
	header, err := r.input.Peek(headerBytes)
	if err != nil {
		return Record{}, err
	}
	wordBytes, size := 8*uint32(binary.NativeEndian.Uint16(header[2:])), binary.NativeEndian.Uint32(header[4:])
	if size > maxRecordBytes || wordBytes > size {
		return Record{}, ErrDamaged
	}
	whole, err := r.input.Peek(headerBytes + int(size))
	if err != nil {
		return Record{}, err
	}
	_, _ = r.input.Discard(len(whole))
	return Record{whole[0], whole[headerBytes:][:wordBytes], whole[headerBytes+wordBytes:]}, nil
}

// Token reads the agent's hello, and returns the token that it was given.
func (r *Reader) Token() (string, error) {
	hello, err := r.Next()
	if err == nil && (hello.kind != kindHello || hello.word(0) != version) {
		err = fmt.Errorf("%w: no hello of version %d", ErrDamaged, version)
	}
	r.PID = int(int32(hello.word(1)))
	return hello.text(0), err
}

// Command sets the interval. The agent answers with a status of the same serial,
// after all that has happened so far.
func Command(serial uint64, interval int64) []byte {
	return binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, serial), uint64(interval))
}
