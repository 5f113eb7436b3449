// Package files opens what the commands read, and creates what they write. Unlike package format, it
// knows the user: it shows progress, and its errors name the flag that helps.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// Output says where a command writes: to a new file, to a pipe or device, or with "-" to standard output.
type Output struct {
	Path string
	// Force lets the complete file take the place of an existing one.
	Force bool
}

// File is an output that is being written. It is private to its user, and can be read back.
type File struct {
	*durable.File
	// Name is the path as the user gave it, and home the same without links.
	Name, home string
	// Quiet keeps Check from saying that the file is in a temporary place.
	Quiet bool
	// stream is a pipe or device that gets a copy; the durable file is then a temporary one.
	stream io.WriteCloser
}

// IsStream reports whether the output is a pipe or a device.
func (f *File) IsStream() bool { return f.stream != nil }

// Create starts the output. It refuses to replace a file without Force, and never writes through a
// link into an existing file.
func (o Output) Create() (*File, error) {
	if o.Path == "-" {
		return streamTo(o.Path, os.Stdout)
	}
	if info, err := os.Stat(o.Path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; give -o the name of a file", o.Path)
	} else if err == nil && !info.Mode().IsRegular() {
		stream, err := untrusted.OpenOutput(o.Path, os.O_WRONLY, 0)
		if err != nil {
			return nil, writeError(o.Path, err)
		}
		return streamTo(o.Path, stream)
	}
	file, err := os.OpenFile(o.Path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) && o.Force {
		file, err = os.CreateTemp(filepath.Dir(o.Path), ".memcensus-")
	}
	if err != nil {
		return nil, writeError(o.Path, err)
	}
	return Adopt(file, o.Path), nil
}

// Write creates the output and has write fill it. After a failure, what was at the path is as before.
func (o Output) Write(write func(*File) error) error {
	file, err := o.Create()
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), writeError(o.Path, file.Close())); err != nil {
		file.Discard()
		return err
	}
	return file.Keep()
}

// Adopt makes a File of an open one that belongs at a path.
func Adopt(file *os.File, path string) *File {
	return &File{Name: path, home: durable.Resolve(path), File: durable.New(file, path)}
}

// Keep puts the file in the place of the one that it replaces. Until then a failure
// leaves that one as it was.
func (f *File) Keep() error {
	return writeError(f.Name, f.Commit())
}

func streamTo(path string, stream io.WriteCloser) (*File, error) {
	file, err := os.CreateTemp("", "memcensus-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file: %w; set TMPDIR to a writable directory", err)
	}
	_ = os.Remove(file.Name())
	return &File{Name: path, File: durable.New(file, file.Name()), stream: stream}, nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.stream != nil {
		if _, err := f.stream.Write(p[:n]); err != nil {
			return len(p), writeError(f.Name, err) // nothing is left to try again
		}
	}
	return n, writeError(f.Name, err)
}

// Replace implements census.Replaceable.
func (f *File) Replace(content io.Reader) error {
	return writeError(f.Name, f.File.Replace(content))
}

// Check implements census.Checked.
func (f *File) Check() error {
	if f.stream != nil {
		return nil
	}
	if away := f.File.Check(); away != "" && !f.Quiet {
		console.Notef("%s was deleted or replaced; for now it is kept as %s", f.Name, away)
	}
	return nil
}

// Finish makes sure that the complete file has a name, whatever has become of its path.
func (f *File) Finish() error {
	if f.stream != nil {
		return nil
	}
	if err := cmp.Or(f.Keep(), writeError(f.Name, f.Settle())); err != nil {
		return err
	}
	if path := f.Path(); path != f.Name && path != f.home {
		console.Notef("%s was replaced, or cannot be made again; it is kept as %s", f.Name, path)
	}
	return nil
}

// Close also removes a stream's temporary file, which Windows would not while it was open.
func (f *File) Close() error {
	err := f.File.Close()
	if f.stream != nil && runtime.GOOS == "windows" {
		f.Discard()
	}
	return err
}

// ReopenCommand returns the command that reads the file, if it can be read again.
func (f *File) ReopenCommand() string {
	if f.stream != nil {
		return ""
	}
	return console.ShellWords("memcensus", "report", f.Path())
}

func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	fix := "give -o another path"
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s already exists; add --force to replace it", path)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot write %s: its directory does not exist; create it, or %s", path, fix)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		fix = "free some space, or " + fix
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w; %s", path, err, fix)
}

// Recording reads back the recording that has been written to the file.
func (f *File) Recording() (*model.Recording, error) { return census.Read(f, f.Size()) }
