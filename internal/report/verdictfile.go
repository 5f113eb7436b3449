package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// verdictFile is a file that gets the verdict, as Markdown or as JUnit XML.
type verdictFile struct {
	path string
	// home is path without links, if its folder was there at the start.
	home string
}

// newVerdictFile notes where a path leads now, before the command can change that. It may be empty.
func newVerdictFile(path string) verdictFile {
	if _, err := os.Stat(filepath.Dir(path)); err != nil || path == "" {
		return verdictFile{path: path}
	}
	return verdictFile{path, durable.Resolve(path)}
}

// place returns where to write. It makes the folder again if the command has removed it.
func (f *verdictFile) place() string {
	if f.home == "" {
		return f.path
	}
	// A working directory that was removed still answers to ".", but has no path.
	_, err := os.Stat(filepath.Dir(f.path))
	_, hereErr := os.Getwd()
	if (err != nil || hereErr != nil) && durable.MakeFolder(filepath.Dir(f.home), 0o777) == nil {
		return f.home
	}
	return f.path
}

// maxReportBytes is far above a report that is still of use to a reader.
const maxReportBytes = 64 << 20

func (f *verdictFile) save(mode int, write verdictWriter, verdict *budget.Verdict, evidence *diff.Overview) error {
	if f.path == "" {
		return nil
	}
	path := f.place()
	// A job that runs again replaces its own report, and nothing else.
	if old, whole := untrusted.Head(path, maxReportBytes); len(old) > 0 {
		if mode == os.O_APPEND && (!whole || !utf8.Valid(old) || json.Valid(old)) {
			return errors.New(path + " exists and is no Markdown; give --markdown another name")
		}
		if mode == os.O_TRUNC && !strings.Contains(string(old), `<testsuite name="memcensus"`) {
			return errors.New(path + " exists and is no report of memcensus; give --junit another name")
		}
	}
	file, err := untrusted.OpenOutput(path, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: its directory does not exist; create it", path)
	} else if err != nil {
		return err
	}
	return errors.Join(write(file, verdict, evidence), file.Close())
}
