package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/model"
)

func exportFirefox(f *exportFlags, query explain.Query) (func(*outputFile) error, error) {
	if query.At == explain.AtAll {
		return nil, usageError("--to firefox holds one moment; use --at peak, first, last or a dump's number")
	}
	dump, err := query.OneDump(func(dump *model.Dump) bool {
		return slices.ContainsFunc(dump.Processes, func(p model.ProcessSample) bool { return aboutmemory.HasPlainTrees(&p) })
	})
	if err != nil {
		return nil, err
	}
	var filtered model.Memory
	one := model.Recording{
		Info: query.Info, Procs: query.Procs, Dumps: make([]model.Totals, 1),
		Load: func(int) (*model.Dump, error) { return dump, nil },
	}
	if err := one.CopyTo(f.privacy.filter(&filtered)); err != nil {
		return nil, err
	}
	dump, err = filtered.Recording.Load(0)
	if err != nil {
		return nil, err
	}
	processes := slices.DeleteFunc(aboutmemory.Convert(&filtered.Recording, dump), func(p aboutmemory.Process) bool {
		return query.PID != 0 && p.PID != query.PID
	})
	if len(processes) == 0 {
		return nil, errors.New("that process is not in this dump; pick another with --at")
	}
	return func(file *outputFile) error {
		// about:memory goes by the name.
		if !strings.HasSuffix(f.output.path, ".gz") {
			return aboutmemory.Write(file, processes)
		}
		packed := gzip.NewWriter(file)
		return errors.Join(aboutmemory.Write(packed, processes), packed.Close())
	}, nil
}
