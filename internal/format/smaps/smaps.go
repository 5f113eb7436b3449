// Package smaps reads saved copies of /proc/PID/smaps and smaps_rollup.
package smaps

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/format/onedump"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

var mappingLine = regexp.MustCompile(`(?m)^\s*[0-9a-f]{4,16}-[0-9a-f]{4,16}\s+[-r][-w][-x][ps]\s+[0-9a-f]+\s+[0-9a-f]+:[0-9a-f]+\s+\d+`)

// Sniff reports whether a file is a copy of smaps, given its first 4 KiB. A copy
// of maps counts too, so that Read can say what it lacks.
func Sniff(head []byte) bool { return mappingLine.Match(head) }

// Read returns a recording of one dump, from a copy of /proc/PID/smaps or
// smaps_rollup, or from several joined end to end.
func Read(text io.Reader) (*model.Recording, error) {
	s := parser{rollups: map[int][]byte{}}
	if err := s.read(text); err != nil {
		return nil, err
	}
	if !s.hasPSS {
		return nil, errors.New("it lists mappings without their memory; copy /proc/PID/smaps, not maps")
	}
	var dump model.Dump
	var procs []*model.ProcessInfo
	for i, maps := range s.processes {
		id := model.ProcessID(i + 1)
		// The file has no pid. StartTicks tells the processes apart.
		procs = append(procs, &model.ProcessInfo{ID: id, Name: programOf(maps), StartTicks: uint64(i)})
		dump.Processes = append(dump.Processes, s.process(id, maps))
	}
	mapped.AddObjects(&dump)
	wellknown.Infer(&dump)
	recording := onedump.Recording(dump, procs...)
	recording.Info.StandIn = mapped.StandIn
	if s.fields < s.fieldsBefore || s.endsInLine {
		recording.Warnings = []string{"the file is cut short, so mappings are missing"}
	}
	return recording, nil
}

// parser is the state of reading a file.
type parser struct {
	processes [][]model.Mapping
	mappings  int
	// rollups has the totals of the processes that were given as smaps_rollup.
	rollups              map[int][]byte
	hasPSS, hasAnonymous bool
	// reachedTop is true once the process has shown its main stack, above which it has next to nothing.
	reachedTop bool

	// What shows a cut: the last mapping's lines, those of the one before, and a last line without its end.
	fields, fieldsBefore int
	endsInLine           bool
}

const rollupName = "[rollup]"

func (s *parser) read(text io.Reader) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, procfs.MaxLineBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if mapping, name, ok := procfs.ParseMapping(line); ok {
			if s.mappings == procfs.MaxMappings {
				return fmt.Errorf("it has over the limit of %d mappings; give fewer processes at a time", procfs.MaxMappings)
			}
			mapping.Path = string(bytes.TrimSpace(name))
			s.add(mapping)
		} else if key, _, isField := bytes.Cut(line, []byte(":")); isField && len(s.processes) > 0 {
			s.addField(string(key), line)
		} else if len(line) > 0 {
			s.endsInLine = len(bytes.Trim(line, "0123456789abcdef-rwxps: ")) == 0
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("a line is over the limit of %d MiB; copy /proc/PID/smaps again", procfs.MaxLineBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.endsInLine = true
		return nil
	default:
		return err
	}
}

func (s *parser) add(mapping model.Mapping) {
	last := len(s.processes) - 1
	if last < 0 || mapping.Path == rollupName || s.rollups[last] != nil ||
		s.reachedTop && mapping.Start < s.processes[last][len(s.processes[last])-1].Start {
		s.processes, s.reachedTop, s.fields, last = append(s.processes, nil), false, 0, last+1
	}
	// As in procfs.MapsReader.Read, the later reading of a range stands.
	maps := s.processes[last]
	for len(maps) > 0 && maps[len(maps)-1].End() > mapping.Start {
		maps = maps[:len(maps)-1]
	}
	// The small steps of append would leave behind four times the final size.
	if len(maps) == cap(maps) {
		maps = append(make([]model.Mapping, 0, max(2*len(maps), 1)), maps...)
	}
	s.processes[last] = append(maps, mapping)
	s.reachedTop = s.reachedTop || mapping.Path == "[stack]"
	s.mappings, s.fieldsBefore, s.fields, s.endsInLine = s.mappings+1, s.fields, 0, false
}

func (s *parser) addField(key string, line []byte) {
	last := len(s.processes) - 1
	mapping := &s.processes[last][len(s.processes[last])-1]
	procfs.SetMappingField(mapping, line)
	s.hasPSS, s.hasAnonymous = s.hasPSS || key == "Pss", s.hasAnonymous || key == "Anonymous"
	if key != "Name" { // Android adds it to some mappings
		s.fields++
	}
	if mapping.Path == rollupName && len(s.rollups[last]) < procfs.MaxLineBytes {
		s.rollups[last] = append(append(s.rollups[last], line...), '\n')
	}
}

func (s *parser) process(id model.ProcessID, maps []model.Mapping) model.ProcessSample {
	process := model.ProcessSample{Proc: id, Maps: maps}
	var hugetlb int64
	var swapPSS model.Amount
	for i := range maps {
		if !s.hasAnonymous {
			mapped.GuessAnonymous(&maps[i])
		}
		hugetlb += maps[i].PrivateHugetlb + maps[i].SharedHugetlb
		swapPSS = swapPSS.Plus(maps[i].SwapPSS).Or(maps[i].SwapPSS)
	}
	mapped.Categorize(maps)
	mapped.Sum(&process)
	process.StandIn, process.Hugetlb, process.SwapPSS = model.Known(mapped.Anonymous(maps)), model.Known(hugetlb), swapPSS
	if rollup := s.rollups[int(id)-1]; rollup != nil {
		process.Counters = procfs.ParseRollup(rollup)
		process.Maps = nil
		process.StandIn = process.PSSAnon.Plus(model.Known(swapPSS.OrZero())).Or(model.Known(mapped.Anonymous(maps)))
	}
	return process
}

// programOf returns the name of the first mapped program that is no library.
func programOf(maps []model.Mapping) string {
	for i := range maps {
		file := strings.TrimSuffix(maps[i].Path, " (deleted)")
		name := path.Base(file)
		isLibrary := strings.Contains(name, ".so") || slices.Contains([]string{".oat", ".odex", ".apk"}, path.Ext(name))
		if maps[i].Perms&(model.PermExec|model.PermShared) == model.PermExec && path.IsAbs(file) &&
			!isLibrary && !strings.HasPrefix(file, "/memfd:") {
			return name
		}
	}
	return ""
}
