// Package census reads and writes .census recordings. docs/file-format.md is the
// specification.
package census

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"
)

const (
	magic      = "\x89CENSUS\r\n\x1a\n\x00"
	version    = 1
	headerSize = len(magic) + 4

	frameMarker     = "\xc5MCF"
	frameHeaderSize = 24
	// indexSegment is the segment number of the closing index.
	indexSegment = math.MaxUint32

	// MaxFrameBytes limits a frame, compressed or not. A dump of a million
	// mappings takes about 20 MiB.
	MaxFrameBytes = 256 << 20
)

var (
	errLargeFrame = fmt.Errorf("a frame is over the limit of %d MiB", MaxFrameBytes>>20)

	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// The options are constant and valid, so the constructors cannot fail.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	})
	sharedDecoder = sync.OnceValue(newDecoder)
)

// newDecoder returns a decoder that serves one caller at a time.
func newDecoder() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxFrameBytes))
	return d
}

// Sniff reports whether a file that starts with head is a recording.
func Sniff(head []byte) bool {
	return len(head) > 0 && bytes.HasPrefix([]byte(magic), head[:min(len(head), len(magic))])
}

func fileHeader() []byte { return binary.LittleEndian.AppendUint32([]byte(magic), version) }

func checkFileHeader(file io.ReaderAt) error {
	var header [headerSize]byte
	if _, err := file.ReadAt(header[:], 0); err != nil {
		return errors.New("the recording was cut before its first byte of data; record again")
	}
	if !Sniff(header[:]) {
		return errors.New("not a memcensus recording")
	}
	if found := binary.LittleEndian.Uint32(header[len(magic):]); found != version {
		return fmt.Errorf("the recording has format version %d and this memcensus reads version %d; install a newer one", found, version)
	}
	return nil
}

// frame says where one intact frame is.
type frame struct {
	segment, sequence uint32
	offset            int64 // of the payload
	length            int
}

func encodeFrame(segment, sequence uint32, message proto.Message) ([]byte, error) {
	plain, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	data := encoder().EncodeAll(plain, make([]byte, frameHeaderSize, frameHeaderSize+len(plain)/2))
	payload := data[frameHeaderSize:]
	if max(len(plain), len(payload)) > MaxFrameBytes {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", len(plain), MaxFrameBytes)
	}
	header := data[:copy(data, frameMarker)]
	for _, field := range []uint32{segment, sequence, uint32(len(payload)), crc32.Checksum(payload, castagnoli)} {
		header = binary.LittleEndian.AppendUint32(header, field)
	}
	binary.LittleEndian.PutUint32(data[len(header):], crc32.Checksum(header, castagnoli))
	return data, nil
}

// unpacker reads frames. What it returns is valid until it reads the next.
type unpacker struct {
	decoder        *zstd.Decoder // nil for the shared one
	payload, plain []byte
}

func (u *unpacker) unpack(file io.ReaderAt, f frame) (_ []byte, err error) {
	u.payload = slices.Grow(u.payload[:0], f.length)[:f.length]
	if n, err := file.ReadAt(u.payload, f.offset); n < f.length {
		return nil, err
	}
	if u.decoder == nil {
		u.decoder = sharedDecoder()
	}
	u.plain, err = u.decoder.DecodeAll(u.payload, u.plain[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errLargeFrame
	}
	return u.plain, err
}

func (f frame) decode(file io.ReaderAt, into proto.Message) error {
	plain, err := new(unpacker).unpack(file, f)
	if err != nil {
		return err
	}
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(plain, into)
}

// scanFrames checks the whole file and returns its intact frames, and how many
// bytes belong to none. After damage it goes on at the next frame marker.
func scanFrames(file io.ReaderAt, size int64) (frames []frame, lost int64, err error) {
	offset := int64(headerSize)
	input := bufio.NewReaderSize(io.NewSectionReader(file, offset, size-offset), 64<<10)
	for offset < size {
		header, err := input.Peek(frameHeaderSize)
		if errors.Is(err, io.EOF) {
			return frames, lost + size - offset, nil
		} else if err != nil {
			return nil, 0, err
		}
		field := func(n int) uint32 { return binary.LittleEndian.Uint32(header[4*n:]) }
		if string(header[:4]) != frameMarker || field(5) != crc32.Checksum(header[:20], castagnoli) ||
			field(3) > MaxFrameBytes {
			buffered, _ := input.Peek(input.Buffered())
			skip := bytes.IndexByte(buffered[1:], frameMarker[0]) + 1
			if skip == 0 {
				skip = len(buffered)
			}
			_, _ = input.Discard(skip)
			offset, lost = offset+int64(skip), lost+int64(skip)
			continue
		}
		found := frame{segment: field(1), sequence: field(2), offset: offset + frameHeaderSize, length: int(field(3))}
		want := field(4)
		_, _ = input.Discard(frameHeaderSize)
		sum, read, err := checksum(input, found.length)
		if err != nil {
			return nil, 0, err
		}
		if read == found.length && sum == want {
			frames = append(frames, found)
		} else {
			lost += int64(frameHeaderSize + read)
		}
		offset += int64(frameHeaderSize + read)
	}
	return frames, lost, nil
}

func checksum(input *bufio.Reader, length int) (sum uint32, read int, err error) {
	for read < length {
		chunk, err := input.Peek(min(length-read, input.Size()))
		sum = crc32.Update(sum, castagnoli, chunk)
		read += len(chunk)
		_, _ = input.Discard(len(chunk))
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, 0, err
		}
	}
	return sum, read, nil
}
