//go:build linux

// Clients measures what the client protocol costs the recorder and the programs
// that it watches. It exits with 1 if a target is missed.
//
//	go run ./bench/clients
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	lab, err := newLab()
	if err != nil {
		return err
	}
	defer lab.close()
	return errors.Join(measureResidentCost(lab), measureDiscovery(lab), measureDump(lab))
}

// repeat returns the median and the longest of several runs.
func repeat(runs int, f func() error) (median, longest time.Duration, err error) {
	times := make([]time.Duration, runs)
	for i := range times {
		start := time.Now()
		if err := f(); err != nil {
			return 0, 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[runs/2], times[runs-1], nil
}

func show(what, format string, args ...any) {
	fmt.Fprintf(os.Stdout, "%-58s %s\n", what, fmt.Sprintf(format, args...))
}
