//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"
)

const (
	target = 1.05
	// Orders for the warm-up, by which the JIT has settled, and for one round.
	warmUpOrders = 40000
	roundOrders  = 2500
)

// way is one way to run the service.
type way struct {
	name             string
	memcensus, flags []string
	hasTarget        bool
}

var ways = []way{
	{name: "alone"},
	{name: "memcensus run", memcensus: []string{"run"}},
	{name: "memcensus run --heap", memcensus: []string{"run", "--heap"}, hasTarget: true},
	{name: "Flight Recorder, profile", flags: []string{"-XX:StartFlightRecording:settings=profile,filename=orders.jfr", "-Xlog:jfr+startup=off"}},
}

// cost is that of one round.
type cost struct{ wall, jvm, recorder time.Duration }

func cpuTime(pid int) time.Duration {
	const scheduledTime = 2
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduledTime), &used)
	return time.Duration(used.Nano())
}

func (p *program) serve(orders int) (cost, error) {
	pid, _ := strconv.Atoi(p.task)
	began, jvm, recorder := time.Now(), cpuTime(pid), cpuTime(p.Process.Pid)
	if _, err := fmt.Fprintln(p.input, orders); err != nil || !p.lines.Scan() {
		return cost{}, fmt.Errorf("%s ended early", p.Cmd)
	}
	c := cost{time.Since(began), cpuTime(pid) - jvm, cpuTime(p.Process.Pid) - recorder}
	if pid == p.Process.Pid {
		c.recorder = 0
	}
	return c, nil
}

// measureSet has one JVM of each way work in turn, so that all meet the same machine.
func (l lab) measureSet(rounds int, totals []cost) error {
	var programs []*program
	for i, w := range ways {
		words := slices.Concat([]string{l.tool("java"), "-XX:+UseG1GC", "-Xms512m", "-Xmx512m"}, w.flags, []string{"Orders"})
		if w.memcensus != nil {
			words = slices.Concat([]string{l.memcensus}, w.memcensus, []string{"-q", "--force", "-o", fmt.Sprint(i, ".census"), "--"}, words)
		}
		p, err := l.start(words...)
		if err != nil {
			return err
		}
		defer p.stop()
		for range warmUpOrders / roundOrders {
			if _, err := p.serve(roundOrders); err != nil {
				return err
			}
		}
		programs = append(programs, p)
	}
	for range rounds {
		for i, p := range programs {
			c, err := p.serve(roundOrders)
			if err != nil {
				return err
			}
			totals[i] = cost{totals[i].wall + c.wall, totals[i].jvm + c.jvm, totals[i].recorder + c.recorder}
		}
	}
	return nil
}

func (l lab) compareCosts(sets, rounds int) (missed error) {
	totals := make([]cost, len(ways))
	for range sets {
		if err := l.measureSet(rounds, totals); err != nil {
			return err
		}
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "%d orders\twall, s\tratio\tthe JVM's CPU, s\tratio\twith the recorder's\n", sets*rounds*roundOrders)
	alone := totals[0]
	for i, c := range totals {
		ratio := c.wall.Seconds() / alone.wall.Seconds()
		fmt.Fprintf(out, "%s\t%.2f\t%.3f\t%.2f\t%.3f\t%.3f\n", ways[i].name, c.wall.Seconds(), ratio,
			c.jvm.Seconds(), c.jvm.Seconds()/alone.jvm.Seconds(), (c.jvm+c.recorder).Seconds()/alone.jvm.Seconds())
		if ways[i].hasTarget && ratio > target {
			missed = fmt.Errorf("%s took %.3f times as long; the target is %.2f", ways[i].name, ratio, target)
		}
	}
	_ = out.Flush()
	return missed
}
