package untrusted

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Copy copies a file, as long as it is now, into an empty one. Holes stay holes, so
// the copy costs us no more disk than the file costs its owner.
func Copy(to, from *os.File) error {
	info, err := from.Stat()
	if err != nil {
		return err
	}
	for offset := int64(0); offset < info.Size(); {
		start, err := from.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || start >= info.Size() {
			break // the rest is a hole
		} else if err != nil {
			return err
		}
		end, err := from.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		offset = max(min(end, info.Size()), start+1)
		if _, err := io.Copy(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, offset-start)); err != nil {
			return err
		}
	}
	return to.Truncate(info.Size())
}
