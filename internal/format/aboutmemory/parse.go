package aboutmemory

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/format/jsonstream"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memcensus/memcensus/internal/model"
)

// The limits of a file. A browser with hundreds of tabs stays far below each.
const (
	maxFileBytes   = 8 << 30
	maxRecordBytes = 16 << 20 // also of any one value that is skipped
	maxTextBytes   = 1 << 30  // of all different paths and descriptions
	maxNodes       = 4_000_000
	maxProcesses   = 10_000
	maxDepth       = 256
)

// limitError says which limit a file is over.
type limitError string

func (e limitError) Error() string {
	return "the memory report is over the limit of " + string(e) + "; have Firefox write it again"
}

var errAbandoned = errors.New("the memory report is unfinished: it ends before its first record. " +
	"Firefox abandons a report that is asked for while another is under way; ask again")

// record is an element of "reports".
type record struct {
	Process     string         `json:"process"`
	Path        string         `json:"path"`
	Kind        jsontext.Value `json:"kind"`
	Units       jsontext.Value `json:"units"`
	Amount      jsontext.Value `json:"amount"`
	Description string         `json:"description"`
}

// file is the state of reading a report.
type file struct {
	*jsonstream.Decoder

	version string
	// identified is true once a key has shown that the file is a report.
	identified, hasReports, lacksUsableSize bool

	processes    []*records
	byName       map[string]*records
	descriptions map[string]string
	nodes, text  int
}

func parse(source io.Reader) (*file, error) {
	f := &file{byName: map[string]*records{}, descriptions: map[string]string{}}
	f.Decoder = jsonstream.New(source,
		jsonstream.Limit{Bytes: maxFileBytes, Err: limitError(fmt.Sprintf("%d GiB", maxFileBytes>>30))},
		jsonstream.Limit{Bytes: maxRecordBytes, Err: limitError(fmt.Sprintf("%d MiB for one value", maxRecordBytes>>20))})
	if f.PeekKind() == '{' {
		f.object(true)
	}
	if f.HasMore() {
		f.Check(errors.New("more follows it, where one report is expected"))
	}
	switch {
	case !f.identified && len(f.processes) == 0:
		return nil, ErrNoReport
	case f.IsCut() && len(f.processes) == 0:
		return nil, errAbandoned
	case f.version != "" && number(jsontext.Value(f.version)) != model.Known(1):
		return nil, fmt.Errorf("the memory report has version %.20s, and only version 1 is known; use a newer memcensus", f.version)
	case f.Err != nil && !f.IsCut():
		return nil, explain(f.Err)
	case !f.hasReports:
		return nil, errors.New(`the memory report has no list "reports"; save it again from about:memory`)
	}
	return f, nil
}

func explain(err error) error {
	if limit, ok := errors.AsType[limitError](err); ok {
		return limit
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the memory report is not valid JSON at byte %d (%w); copy it again", syntax.ByteOffset, syntax.Err)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("the memory report has a value of the wrong type at %.80q; have Firefox write it again", semantic.JSONPointer)
	}
	return fmt.Errorf("the memory report cannot be read to its end (%w); copy it again", err)
}

// object reads the report, or if outermost perhaps the crash report around it.
func (f *file) object(outermost bool) {
	isCrashReport := false
	f.Members(func(key []byte) {
		name := string(key)
		switch next := f.PeekKind(); {
		case isCrashReport: // its other keys are skipped, since it has a "version" too
		case name == "memory_report" && outermost && next == '{':
			f.identified, f.version, isCrashReport = true, "", true
			f.object(false)
		case name == "version" && (next == '0' || next == '"'):
			f.version = string(f.Value())
		case name == "hasMozMallocUsableSize":
			f.identified, f.lacksUsableSize = true, next == 'f'
		case name == "reports" && next == '[':
			f.hasReports = true
			f.Elements(func() { f.Check(f.record()) })
		}
	})
}

func (f *file) record() error {
	var r record
	if err := json.UnmarshalDecode(f.Decoder.Decoder, &r); err != nil {
		return err
	}
	if r.Path == "" || len(r.Amount) == 0 {
		return fmt.Errorf("the record at %.80q lacks its path or amount", f.StackPointer())
	}
	if strings.Count(r.Path, "/") >= maxDepth {
		return limitError(fmt.Sprintf("%d elements in a path", maxDepth))
	}
	if r.Process == "" {
		r.Process = mainName
	}
	process := f.byName[r.Process]
	if process == nil {
		if len(f.processes) == maxProcesses {
			return limitError(fmt.Sprintf("%d processes", maxProcesses))
		}
		process = newRecords(r.Process)
		f.byName[r.Process], f.processes, f.text = process, append(f.processes, process), f.text+len(r.Process)
	}
	if known, ok := f.descriptions[r.Description]; ok {
		r.Description = known
	} else if len(f.descriptions) < maxNodes {
		f.descriptions[r.Description], f.text = r.Description, f.text+len(r.Description)
	}
	if added := process.add(&r); added > 0 {
		f.nodes, f.text = f.nodes+added, f.text+len(r.Path)
	}
	switch {
	case f.nodes > maxNodes:
		return limitError(fmt.Sprintf("%d nodes", maxNodes))
	case f.text > maxTextBytes:
		return limitError(fmt.Sprintf("%d GiB of names", maxTextBytes>>30))
	}
	return nil
}

// number parses a whole number. It also takes 4096.0, 4e3 and "4096", as tools that rewrite JSON may put it.
// What is no number, or is beyond 64 bits, is unknown.
func number(value jsontext.Value) model.Amount {
	text := strings.Trim(string(value), `"`)
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return model.Known(whole)
	}
	if fraction, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(fraction) < 1<<63 {
		return model.Known(int64(math.Round(fraction)))
	}
	return model.Amount{}
}
