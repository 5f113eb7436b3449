// Day measures report, check and diff on a day's recording of 100 processes. It
// exits with 1 if a target is missed.
//
//	go run ./bench/day
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/bench/day/dayfile"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	mostSeconds = 2
	// mostBudgetSeconds is for a budget file, which is held to every dump.
	mostBudgetSeconds = 5
	mostMiB           = 300
	rounds            = 3
)

// budgetFiles has the lines of one budget for each file that the commands name.
var budgetFiles = map[string]string{
	"process.toml":  `process = "worker"; max-peak = "2G"`,
	"each.toml":     `process = "shop*"; each = true; max-peak = "500M"; max-growth = "300M"`,
	"nodes.toml":    `process = "shop*"; path = "sessions"; max-peak = "2G"`,
	"ledger.toml":   `path = "malloc"; each = true; max-peak = "100M"`,
	"baseline.toml": `process = "shop*"; path = "sessions"; each = true; tolerance = "1%"`,
}

func main() {
	log.SetFlags(0)
	write := flag.String("write", "", "only write the recording, to this `file`")
	reuse := flag.String("file", "", "measure on this `file`, which --write made")
	flag.Parse()
	var err error
	if *write != "" {
		err = dayfile.Write(*write, dayfile.Day, 1)
	} else {
		err = run(*reuse)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(file string) error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // temporary
	memcensus, err := harness.Build(dir)
	if err == nil && file == "" {
		file = filepath.Join(dir, "day.census")
		err = dayfile.Write(file, dayfile.Day, 1)
	}
	if err != nil {
		return err
	}
	paths := map[string]string{"FILE": file}
	for name, lines := range budgetFiles {
		paths[name] = filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(paths[name], []byte("[[budget]]\n"+strings.ReplaceAll(lines, "; ", "\n")), 0o600))
	}
	if err := errors.Join(err, findsPlantedLeaks(memcensus, file)); err != nil {
		return err
	}
	const broken = 3
	var missed []error
	for _, command := range []struct {
		name string
		code int
	}{
		{"report FILE", 0},
		{"report FILE --table processes --at 12:08:00", 0},
		{"check FILE --max-peak 12G --no-leaks", broken},
		{"check FILE --budget process.toml", broken},
		{"check FILE --budget each.toml", broken},
		{"check FILE --budget nodes.toml", broken},
		{"check FILE --budget ledger.toml", broken},
		{"check FILE --budget baseline.toml --baseline FILE", 0},
		{"diff FILE", 0},
		{"diff FILE FILE --from 6:00:00 --to last", 0},
	} {
		name, words := command.name, []string{memcensus}
		for word := range strings.FieldsSeq(name) {
			words = append(words, cmp.Or(paths[word], word))
		}
		c, err := typicalCost(filepath.Join(dir, "time.txt"), command.code, words)
		if err != nil {
			return err
		}
		verdict, seconds := "met", float64(mostSeconds)
		if slices.Contains(words, "--budget") {
			seconds = mostBudgetSeconds
		}
		if c.wall > seconds || c.rssMiB > mostMiB {
			verdict, missed = "MISSED", append(missed, fmt.Errorf("%s missed its target", name))
		}
		fmt.Printf("%-50s %5.2f s (%5.2f s of CPU) %4.0f MiB  target %g s and %d MiB, %s\n", name, c.wall, c.cpu, c.rssMiB, seconds, mostMiB, verdict)
	}
	return errors.Join(missed...)
}

// findsPlantedLeaks makes sure that what is timed is also right.
func findsPlantedLeaks(memcensus, file string) error {
	output, err := exec.Command(memcensus, "report", file, "--table", "findings", "--format", "json").Output()
	var found []struct {
		PID  int
		Path string
		Rate float64 `json:"bytes_per_second"`
	}
	if err := errors.Join(err, json.Unmarshal(output, &found)); err != nil {
		return err
	}
	right := 0
	for _, f := range found {
		for _, leak := range dayfile.Leaks {
			off := f.Rate*dayfile.Day.Seconds()/float64(leak.PerDay) - 1
			if f.PID == leak.PID && strings.HasPrefix(f.Path, cmp.Or(leak.Node, "malloc")) && math.Abs(off) < 0.1 {
				right++
			}
		}
	}
	if right != len(dayfile.Leaks) || right != len(found) {
		return fmt.Errorf("the findings are not the planted leaks:\n%s", output)
	}
	return nil
}

// cost is what one run took. Times are seconds.
type cost struct{ cpu, wall, rssMiB float64 }

// typicalCost returns the run of median length, with the highest RSS of any. GNU
// time reads that, because a direct child of ours would start with our own peak.
func typicalCost(scratch string, wantCode int, words []string) (cost, error) {
	runs := make([]cost, rounds)
	var highestKiB float64
	for i := range runs {
		command := exec.Command("time", append([]string{"-q", "-f", "%M", "-o", scratch}, words...)...)
		began := time.Now()
		output, err := command.CombinedOutput()
		state := command.ProcessState
		if state == nil || state.ExitCode() != wantCode {
			return cost{}, errors.Join(err, fmt.Errorf("%s should exit with %d:\n%s", command, wantCode, output))
		}
		runs[i] = cost{cpu: (state.UserTime() + state.SystemTime()).Seconds(), wall: time.Since(began).Seconds()}
		text, _ := os.ReadFile(scratch)
		var rssKiB float64
		if _, err := fmt.Fscan(bytes.NewReader(text), &rssKiB); err != nil {
			return cost{}, err
		}
		highestKiB = max(highestKiB, rssKiB)
	}
	slices.SortFunc(runs, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
	median := runs[rounds/2]
	median.rssMiB = highestKiB / 1024
	return median, nil
}
