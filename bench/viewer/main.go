// Viewer measures the viewer in Chromium: on a day's recording, a tree of 100,000 nodes
// and a flame graph of 100,000 stacks. It exits with 1 if a target is missed.
//
//	go run ./bench/viewer
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/memcensus/memcensus/bench/day/dayfile"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func main() {
	log.SetFlags(0)
	day := flag.String("file", "", "take the day's recording from this `file`, which `go run ./bench/day --write` made")
	flag.Parse()
	if err := run(*day); err != nil {
		log.Fatal(err)
	}
}

func run(day string) error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // temporary
	memcensus, buildErr := harness.Build(dir)
	chromium, lookErr := exec.LookPath("chromium")
	large := filepath.Join(dir, "large.census")
	if err := errors.Join(buildErr, lookErr, writeLarge(large)); err != nil {
		return err
	}
	if day == "" {
		day = filepath.Join(dir, "day.census")
		err = dayfile.Write(day, dayfile.Day, 1)
	} else {
		day, err = filepath.Abs(day)
	}
	if err != nil {
		return err
	}
	node := exec.Command("node", "run.mjs", "tools/bench.ts", day, large)
	node.Dir, node.Stdout, node.Stderr = testenv.Repo("web"), os.Stdout, os.Stderr
	node.Env = append(os.Environ(), "MEMCENSUS="+memcensus, "CHROMIUM="+chromium)
	return node.Run()
}
