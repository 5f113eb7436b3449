//go:build linux

package programs

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// The targets, for each program under --heap.
const (
	LeastFootprint = 200 << 20
	LeastNamed     = 0.95
)

// heldFor is how long a program keeps its memory under `run`, so that it has a plateau as a service does.
const heldFor = 1500 * time.Millisecond

// Result is what memcensus says of a program.
type Result struct {
	// Named is the part of Footprint in ledger rows that say what it is for.
	Footprint, Named int64
	// Answer is the default report.
	Answer string
}

// Share returns the part of the footprint that has a name.
func (r Result) Share() float64 { return float64(r.Named) / float64(r.Footprint) }

// Prepared is a program that is ready to run.
type Prepared struct {
	Program
	dir  string
	args []string
}

// Prepare builds a program in a folder that has a short path. It fails with ErrMissing if the program
// or its compiler is not installed.
func (p Program) Prepare(dir string) (Prepared, error) {
	// Some servers give up root.
	if err := os.Chmod(dir, 0o777); err != nil {
		return Prepared{}, err
	}
	args, err := p.prepare(dir)
	if err == nil {
		_, err = exec.LookPath(args[0])
	}
	return Prepared{p, dir, args}, err
}

// Snap runs the program by itself, and takes a snapshot with no flags.
func (p Prepared) Snap(memcensus string) (Result, error) {
	err := p.run(p.args, func(pid int) error {
		_, err := output(p.dir, memcensus, "snap", "-o", "snap.census", strconv.Itoa(pid))
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return p.read(memcensus, "snap.census")
}

// RunWithHeap runs the program under `run --heap`, and reads the peak.
func (p Prepared) RunWithHeap(memcensus string) (Result, error) {
	args := append([]string{memcensus, "run", "-q", "--heap", "-o", "heap.census", "--"}, p.args...)
	if err := p.run(args, func(int) error { time.Sleep(heldFor); return nil }); err != nil {
		return Result{}, err
	}
	return p.read(memcensus, "heap.census")
}

// run calls whileFull once the program holds its memory.
func (p Prepared) run(args []string, whileFull func(pid int) error) error {
	_ = os.Remove(filepath.Join(p.dir, "socket"))
	running, err := start(p.dir, args)
	if err != nil {
		return err
	}
	if p.load == nil {
		if err := running.awaitReady(); err != nil {
			return err
		}
		return errors.Join(whileFull(running.Process.Pid), running.Close())
	}
	var client io.Closer
	client, err = p.load(p.dir)
	if err == nil {
		err = errors.Join(whileFull(running.Process.Pid), client.Close())
	}
	return errors.Join(err, running.terminate())
}

func (p Prepared) read(memcensus, file string) (result Result, err error) {
	answer, answerErr := output(p.dir, memcensus, "report", file)
	ledger, ledgerErr := output(p.dir, memcensus, "report", file, "--table", "ledger", "--format", "csv")
	rows, err := csv.NewReader(strings.NewReader(ledger)).ReadAll()
	if err := errors.Join(answerErr, ledgerErr, err); err != nil {
		return Result{}, err
	}
	result.Answer = answer
	atPath, atBytes := slices.Index(rows[0], "path"), slices.Index(rows[0], "bytes")
	for _, row := range rows[1:] {
		bytes, err := strconv.ParseInt(row[atBytes], 10, 64)
		if err != nil {
			return Result{}, err
		}
		result.Footprint += bytes
		if isNamed(row[atPath]) {
			result.Named += bytes
		}
	}
	return result, nil
}

// isNamed is false for the rows that give no more than the kind of a mapping.
func isNamed(path string) bool {
	return !model.Under(path, model.CategoryAnonymous) && path != "shared/anonymous" &&
		!strings.HasSuffix(path, "(unattributed)")
}

// Check returns the targets that a result under --heap misses.
func (p Program) Check(r Result) error {
	var misses []error
	if r.Footprint < LeastFootprint || r.Share() < LeastNamed {
		misses = append(misses, fmt.Errorf("%.1f%% of %s has a name", 100*r.Share(), units.Bytes(r.Footprint)))
	}
	for _, function := range p.Planted {
		if !strings.Contains(r.Answer, function) {
			misses = append(misses, fmt.Errorf("the answer does not name %s", function))
		}
	}
	return errors.Join(misses...)
}
