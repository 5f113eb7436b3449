//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const idleProcesses = "-n 19"

// recordIdle counts everything, start-up and the first dump included.
func (l *lab) recordIdle(length time.Duration) error {
	return l.withForkload(idleProcesses, func(pid string) error {
		file := filepath.Join(l.dir, "idle.census")
		recorder := exec.Command(l.memcensus, "record", "-q", "-o", file, pid)
		if err := recorder.Start(); err != nil {
			return err
		}
		time.Sleep(length)
		peak := statusOf(recorder).HighWaterRSS.OrZero()
		if err := errors.Join(recorder.Process.Signal(os.Interrupt), recorder.Wait()); err != nil {
			return err
		}
		info, err := os.Stat(file)
		if err != nil {
			return err
		}
		l.report("record 20 idle processes, share of a core", 100*float64(cpuOf(recorder))/float64(length), 1, "%", fmt.Sprintf("(over %v)", length))
		l.report("  its peak RSS", float64(peak)/mib, 30, " MiB", "")
		l.report("  its file, for an hour", float64(info.Size())/mib*float64(time.Hour)/float64(length), 5, " MiB", fmt.Sprintf("(%d bytes in %v)", info.Size(), length))
		return nil
	})
}

// checkFlatMemory packs the dumps of several hours into half a minute.
func (l *lab) checkFlatMemory() error {
	return l.withForkload(idleProcesses, func(pid string) error {
		recorder := exec.Command(l.memcensus, "record", "-q", "--interval", "2ms", "-o", filepath.Join(l.dir, "flat.census"), pid)
		if err := recorder.Start(); err != nil {
			return err
		}
		time.Sleep(8 * time.Second)
		early := statusOf(recorder).HighWaterRSS.OrZero()
		time.Sleep(24 * time.Second)
		late := statusOf(recorder).HighWaterRSS.OrZero()
		l.report("  its peak RSS after four times the dumps", float64(late)/float64(early), 1.1, "", fmt.Sprintf("(%.1f MiB / %.1f MiB)", float64(late)/mib, float64(early)/mib))
		return errors.Join(recorder.Process.Signal(os.Interrupt), recorder.Wait())
	})
}
