package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	headSize = 4 << 10
	// MaxUnpackedBytes limits the temporary copy of a compressed or piped file.
	MaxUnpackedBytes = 64 << 30
	maxZstdWindow    = 1 << 31
	maxLayers        = 3 // of compression, or a byte order mark
)

// Input is a file's content, with compression taken off. Text with a byte order mark
// becomes UTF-8 without one.
type Input struct {
	io.Reader
	Name string // for messages
	Head []byte // its first bytes, which Reader gives too
	// Damage is the error that ended RandomAccess's copy early, if one did.
	Damage error

	plain   *os.File // the file itself, if that is the content
	closers []func()
}

// Open opens a file, or standard input for "-".
func Open(path string) (*Input, error) {
	input, file := &Input{Name: path}, os.Stdin
	if path == "-" {
		input.Name = "standard input"
	} else {
		var err error
		file, err = os.Open(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("there is no file %s; check the path", path)
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("cannot read %s: permission denied; a recording is private to the user who made it", path)
		case err != nil:
			return nil, err
		}
		input.closers = append(input.closers, func() { _ = file.Close() })
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		input.Close()
		return nil, fmt.Errorf("%s is a directory; give a file in it", path)
	} else if err == nil && info.Mode().IsRegular() {
		input.plain = file
	}
	if err := input.unwrap(file); err != nil {
		input.Close()
		return nil, fmt.Errorf("%s: %w", input.Name, err)
	}
	return input, nil
}

func (in *Input) unwrap(content io.Reader) error {
	for range maxLayers + 1 {
		buffered := bufio.NewReaderSize(content, 64<<10)
		head, err := buffered.Peek(headSize)
		switch {
		case len(head) == 0 && errors.Is(err, io.EOF):
			return errors.New("the file is empty; check the step that wrote it")
		case errors.Is(err, zstd.ErrWindowSizeExceeded):
			return fmt.Errorf("its zstd window is over the limit of %d GiB; unpack it first", maxZstdWindow>>30)
		case len(head) == 0:
			return fmt.Errorf("the file is cut or damaged at its start (%w); copy it again", err)
		case bytes.HasPrefix(head, []byte("\x1f\x8b")):
			content, err = gzip.NewReader(buffered)
			if err != nil {
				return fmt.Errorf("its gzip header is cut or damaged (%w); copy it again", err)
			}
		case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
			decoder, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxZstdWindow))
			if err != nil {
				return err
			}
			content, in.closers = decoder, append(in.closers, decoder.Close)
		case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")),
			bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
			// PowerShell's > writes UTF-16.
			content = transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
		default:
			in.Reader, in.Head = buffered, bytes.Clone(head)
			return nil
		}
		in.plain = nil
	}
	return fmt.Errorf("the file is compressed over and over, past the limit of %d layers; unpack it first", maxLayers)
}

// RandomAccess gives the content for reading at any offset, in place of Reader.
// What is compressed or piped is first copied to a temporary file.
func (in *Input) RandomAccess() (io.ReaderAt, int64, error) {
	if in.plain != nil {
		info, err := in.plain.Stat()
		if err != nil {
			return nil, 0, err
		}
		return in.plain, info.Size(), nil
	}
	copied, err := os.CreateTemp("", "memcensus-")
	if err != nil {
		return nil, 0, fmt.Errorf("cannot unpack it: %w; set TMPDIR to a writable directory", err)
	}
	// Windows removes only a closed file.
	_ = os.Remove(copied.Name())
	in.closers = append(in.closers, func() { _, _ = copied.Close(), os.Remove(copied.Name()) })

	size, err := io.Copy(copied, io.LimitReader(in.Reader, MaxUnpackedBytes+1))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, 0, fmt.Errorf("cannot unpack it: %w; set TMPDIR to a directory with more room", pathErr.Err)
	}
	if size > MaxUnpackedBytes {
		return nil, 0, fmt.Errorf("it unpacks to more than the limit of %d GiB; unpack it first", MaxUnpackedBytes>>30)
	}
	in.Damage = err
	return copied, size, nil
}

// Close releases the file and any temporary copy.
func (in *Input) Close() {
	for _, closer := range in.closers {
		closer()
	}
}
