package elffile

import (
	"bufio"
	"debug/elf"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	pageBytes          = 64 << 10
	maxZstdWindowBytes = 128 << 20
)

// inflater gives random access to a compressed stream. It inflates only as far
// as has been read, which for the start-up code of libc is a small part.
type inflater struct {
	stream io.Reader // nil once it has ended or failed
	pages  [][]byte  // all but the last are full
	memory *Budget
}

func newInflater(stored io.Reader, method elf.CompressionType, memory *Budget) *inflater {
	in := &inflater{memory: memory}
	buffered := bufio.NewReaderSize(stored, 32<<10)
	switch method {
	case elf.COMPRESS_ZLIB:
		if stream, err := zlib.NewReader(buffered); err == nil {
			in.stream = stream
		}
	case elf.COMPRESS_ZSTD:
		// The decoder allocates the window that a frame asks for, so pay for the
		// first frame's and allow no larger one.
		var frame zstd.Header
		head, _ := buffered.Peek(zstd.HeaderMaxSize)
		if frame.Decode(head) != nil {
			break
		}
		window := max(frame.WindowSize, 8<<20)
		if frame.SingleSegment {
			window = max(window, frame.FrameContentSize)
		}
		if window > maxZstdWindowBytes || !memory.Spend(int64(window)) {
			break
		}
		// With a concurrency of 1 it starts no goroutine and needs no Close.
		stream, err := zstd.NewReader(buffered,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(window))
		if err == nil {
			in.stream = stream
		}
	}
	return in
}

func (in *inflater) ReadAt(buffer []byte, offset int64) (int, error) {
	done := 0
	for done < len(buffer) {
		position := offset + int64(done)
		page, start := in.page(position/pageBytes), int(position%pageBytes)
		if start >= len(page) {
			return done, io.EOF
		}
		done += copy(buffer[done:], page[start:])
	}
	return done, nil
}

func (in *inflater) page(index int64) []byte {
	for index >= int64(len(in.pages)) {
		if in.stream == nil || !in.memory.Spend(pageBytes) {
			return nil
		}
		page := make([]byte, pageBytes)
		n, err := io.ReadFull(in.stream, page)
		if err != nil {
			in.stream = nil
		}
		in.pages = append(in.pages, page[:n])
	}
	return in.pages[index]
}
