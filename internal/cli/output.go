package cli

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

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// outputFlags are -o and --force.
type outputFlags struct {
	path  string
	force bool
}

func (f *outputFlags) register(command *cobra.Command, usage string) {
	command.Flags().SortFlags = false
	command.Flags().StringVarP(&f.path, "output", "o", "", usage)
	command.Flags().BoolVar(&f.force, "force", false, "replace the output file if it exists")
}

// outputFile is a new file, private to its user, that can be read back.
type outputFile struct {
	// path is as the user gave it, and home the same without links.
	path, home string
	*durable.File
	quiet bool
	// stream is a pipe or device that gets a copy; File is then a temporary one.
	stream io.WriteCloser
}

// create refuses to replace a file without --force. It never writes through a link
// into an existing file.
func (f *outputFlags) create() (*outputFile, error) {
	if f.path == "-" {
		return streamTo(f.path, os.Stdout)
	}
	if info, err := os.Stat(f.path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; give -o the name of a file", f.path)
	} else if err == nil && !info.Mode().IsRegular() {
		stream, err := untrusted.OpenOutput(f.path, os.O_WRONLY, 0)
		if err != nil {
			return nil, writeError(f.path, err)
		}
		return streamTo(f.path, stream)
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) && f.force {
		file, err = os.CreateTemp(filepath.Dir(f.path), ".memcensus-")
	}
	if err != nil {
		return nil, writeError(f.path, err)
	}
	return newOutputFile(file, f.path), nil
}

func newOutputFile(file *os.File, path string) *outputFile {
	return &outputFile{path: path, home: durable.Resolve(path), File: durable.New(file, path)}
}

// keep puts the file in the place of the one that it replaces. Until then a failure
// leaves that one as it was.
func (o *outputFile) keep() error {
	return writeError(o.path, o.Commit())
}

func streamTo(path string, stream io.WriteCloser) (*outputFile, error) {
	file, err := os.CreateTemp("", "memcensus-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file: %w; set TMPDIR to a writable directory", err)
	}
	_ = os.Remove(file.Name())
	return &outputFile{path: path, File: durable.New(file, file.Name()), stream: stream}, nil
}

func (o *outputFile) Write(p []byte) (int, error) {
	n, err := o.File.Write(p)
	if o.stream != nil {
		if _, err := o.stream.Write(p[:n]); err != nil {
			return len(p), writeError(o.path, err) // nothing is left to try again
		}
	}
	return n, writeError(o.path, err)
}

// Replace implements census.Replaceable.
func (o *outputFile) Replace(content io.Reader) error {
	return writeError(o.path, o.File.Replace(content))
}

// Check implements census.Checked.
func (o *outputFile) Check() error {
	if o.stream != nil {
		return nil
	}
	if away := o.File.Check(); away != "" && !o.quiet {
		complain(fmt.Errorf("%s was deleted or replaced; for now it is kept as %s", o.path, away))
	}
	return nil
}

// finish makes sure that the complete file has a name, whatever has become of its path.
func (o *outputFile) finish() error {
	if o.stream != nil {
		return nil
	}
	if err := cmp.Or(o.keep(), writeError(o.path, o.Settle())); err != nil {
		return err
	}
	if path := o.Path(); path != o.path && path != o.home {
		complain(fmt.Errorf("%s was replaced, or cannot be made again; it is kept as %s", o.path, path))
	}
	return nil
}

// Close also removes a stream's temporary file, which Windows would not while it was open.
func (o *outputFile) Close() error {
	err := o.File.Close()
	if o.stream != nil && runtime.GOOS == "windows" {
		o.Discard()
	}
	return err
}

// reopenCommand returns the command that reads the file, if it can be read again.
func (o *outputFile) reopenCommand() string {
	if o.stream != nil {
		return ""
	}
	return shellWords("memcensus", "report", o.Path())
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
