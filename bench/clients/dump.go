//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	clients        = 100
	nodesPerClient = 1000
	dumpTarget     = 500 * time.Millisecond
)

// measureDiscovery times the question that is put to every process of a dump.
func measureDiscovery(l *lab) error {
	defer l.stopAll()
	subject, err := l.build("test/clients/subject", "")
	if err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	for _, descriptors := range []uint64{0, min(50_000, limit.Max-100)} {
		what := fmt.Sprintf("a process that is no client, with %d more descriptors", descriptors)
		pid, err := l.start(subject, fmt.Sprint("open=", descriptors))
		if err != nil {
			return err
		}
		median, _, err := repeat(2001, func() error {
			_, err := l.collect(pid, model.Light)
			return err
		})
		if err != nil {
			return err
		}
		show(what, "%.1f µs", float64(median)/float64(time.Microsecond))
	}
	return nil
}

// measureDump times dumps in which each node has a size, an entry and an edge.
func measureDump(l *lab) error {
	defer l.stopAll()
	subject, err := l.build("test/clients/subject", "")
	if err != nil {
		return err
	}
	pids := make([]int, clients)
	for i := range pids {
		pids[i], err = l.start(subject, "start", fmt.Sprint("nodes=", nodesPerClient))
		if err != nil {
			return err
		}
	}
	median, longest, err := repeat(11, func() error { return collectAll(l, pids) })
	if err != nil {
		return err
	}
	show(fmt.Sprintf("asking %d clients for %d nodes each", clients, nodesPerClient), "%d ms, at most %d", median.Milliseconds(), longest.Milliseconds())
	return measureRecorder(l, pids)
}

// measureRecorder times `ctl dump`, which adds the kernel's figures, the totals
// and the writing of the recording.
func measureRecorder(l *lab, pids []int) error {
	memcensus, err := l.build("cmd/memcensus", "")
	if err != nil {
		return err
	}
	args := []string{"record", "--quiet", "--interval", "1h", "-o", filepath.Join(l.directory, "bench.census")}
	for _, pid := range pids {
		args = append(args, strconv.Itoa(pid))
	}
	recorder := exec.Command(memcensus, args...)
	if err := recorder.Start(); err != nil {
		return err
	}
	defer func() {
		_ = recorder.Process.Signal(os.Interrupt)
		_ = recorder.Wait()
	}()
	dump := func(detail string) error {
		command := exec.Command(memcensus, "ctl", "--recorder", strconv.Itoa(recorder.Process.Pid), "dump", "--detail", detail)
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("ctl dump: %w: %s", err, output)
		}
		return nil
	}
	for attempt := 0; attempt < 100 && dump("light") != nil; attempt++ {
		time.Sleep(100 * time.Millisecond) // until the recorder listens
	}

	// The clients grow as they first answer, and each new peak is a dump of its own.
	if _, _, err := repeat(3, func() error { return dump("detailed") }); err != nil {
		return err
	}

	var missed error
	for _, detail := range []string{"light", "detailed"} {
		median, longest, err := repeat(11, func() error { return dump(detail) })
		if err != nil {
			return err
		}
		show("  the whole of `ctl dump --detail "+detail+"`", "%d ms, at most %d (target: %d)", median.Milliseconds(), longest.Milliseconds(), dumpTarget.Milliseconds())
		if median > dumpTarget {
			missed = errors.New("missed: a dump takes more than 0.5 s")
		}
	}
	return missed
}

func collectAll(l *lab, pids []int) error {
	const concurrency = 10
	failures := make([]error, concurrency)
	var group sync.WaitGroup
	for worker := range failures {
		group.Go(func() {
			for i := worker; i < len(pids) && failures[worker] == nil; i += concurrency {
				nodes, err := l.collect(pids[i], model.Light)
				if err == nil && nodes < nodesPerClient {
					err = fmt.Errorf("pid %d gave only %d nodes", pids[i], nodes)
				}
				failures[worker] = err
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
