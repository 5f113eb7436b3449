//go:build linux

// Tree measures what snap and record cost, beside smem and ps. It exits with 1 if
// a target is missed.
//
//	go run ./bench/tree
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"
)

func main() {
	log.SetFlags(0)
	idleTime := flag.Duration("idle", time.Minute, "how long the idle processes are recorded; 1h measures the file's size outright")
	flag.Parse()
	if err := run(*idleTime); err != nil {
		log.Fatal(err)
	}
}

func run(idleTime time.Duration) error {
	lab, err := newLab()
	if err != nil {
		return err
	}
	defer os.RemoveAll(lab.dir) //nolint:errcheck // temporary
	if err := errors.Join(lab.compareSnap(), lab.recordIdle(idleTime), lab.checkFlatMemory(), lab.scaleUp()); err != nil {
		return err
	}
	if lab.missed > 0 {
		return fmt.Errorf("%d targets were missed", lab.missed)
	}
	return nil
}

// report prints a figure beside the most that it may be.
func (l *lab) report(what string, value, target float64, unit, detail string) {
	verdict := "met"
	if value > target {
		verdict = "MISSED"
		l.missed++
	}
	fmt.Printf("%-44s %7.3f%-4s target %g, %s  %s\n", what, value, unit, target, verdict, detail)
}
