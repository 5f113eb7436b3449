package report

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

func moment(seconds float64) string { return units.Time(time.Duration(seconds * float64(time.Second))) }

// PrintStatus prints what the recorder at a socket watches.
func PrintStatus(status *controlpb.GetStatusResponse, socket string) error {
	const targetWidth = 60
	_, err := fmt.Printf("Recorder %d has watched %s for %s: %s, %s\n%sfile:   %s\nsocket: %s\n",
		status.GetRecorderPid(), text.Shorten(text.Safe(status.GetTarget()), targetWidth), moment(status.GetSeconds()),
		units.Plural(len(status.GetPids()), "process"), units.Plural(int(status.GetDumps()), "dump"),
		text.Wrap("pids:   ", strings.Trim(fmt.Sprint(status.GetPids()), "[]")), text.Safe(status.GetFile()), socket)
	return err
}

// PrintDump prints the reply to a request for a dump: its processes, or the nodes that were asked for.
func PrintDump(response *controlpb.DumpResponse, withNodes bool, format text.Format) error {
	for _, process := range response.GetProcesses() {
		if process.GetMissing() != "" {
			console.Warn(fmt.Sprintf("%s (pid %d): %s", process.GetName(), process.GetPid(), process.GetMissing()))
		}
	}
	if format == text.Plain {
		if _, err := fmt.Println(describeDump(response)); err != nil || !withNodes {
			return err
		}
	}
	return text.WriteTable(os.Stdout, dumpResponseTable(response, withNodes), format)
}

func describeDump(response *controlpb.DumpResponse) string {
	name := "summary"
	if response.Dump != nil {
		name = fmt.Sprint("dump ", response.GetDump())
	}
	return fmt.Sprintf("%s at %s: footprint %s, %s", name, moment(response.GetSeconds()),
		text.Qualified(response.GetFootprint(), response.GetLowerBound(),
			response.GetEstimated()), units.Plural(len(response.GetProcesses()), "process"))
}

func dumpResponseTable(response *controlpb.DumpResponse, withNodes bool) *table.Table {
	type row struct {
		*controlpb.Process
		node *controlpb.Node
	}
	bytes := func(name string, value func(row) *int64) table.Field[row] {
		return table.Of(name, table.Bytes, func(r row) any { return table.Amount(model.AmountAt(value(r))) })
	}
	fields := []table.Field[row]{
		table.Of("dump", table.ID, func(row) any {
			if response.Dump == nil {
				return nil
			}
			return int64(response.GetDump())
		}),
		table.Of("pid", table.ID, func(r row) any { return int64(r.GetPid()) }),
		table.Of("process", table.Text, func(r row) any { return r.GetName() }),
		table.Extra("proc", table.ID, func(r row) any { return int64(r.GetProc()) }),
	}
	var rows []row
	if withNodes {
		for _, process := range response.GetProcesses() {
			for _, node := range process.GetNodes() {
				rows = append(rows, row{process, node})
			}
		}
		t := table.New("nodes", append(fields,
			bytes("size", func(r row) *int64 { return r.node.Size }),
			bytes("effective_size", func(r row) *int64 { return r.node.EffectiveSize }),
			table.Of("path", table.Text, func(r row) any { return r.node.GetPath() }),
		), table.Records(rows))
		t.Hint = "no process reported such a node"
		return t
	}
	for _, process := range response.GetProcesses() {
		rows = append(rows, row{Process: process})
	}
	return table.New("processes", append(fields,
		table.Of("type", table.Text, func(r row) any { return table.Optional(r.GetType()) }),
		bytes("footprint", func(r row) *int64 { return r.Footprint }),
		bytes("rss", func(r row) *int64 { return r.Rss }),
		bytes("peak_rss", func(r row) *int64 { return r.PeakRss }),
		bytes("swap", func(r row) *int64 { return r.Swap }),
		bytes("private_footprint", func(r row) *int64 { return r.PrivateFootprint }),
		bytes("shared_footprint", func(r row) *int64 { return r.SharedFootprint }),
		table.Of("missing", table.Text, func(r row) any { return table.Optional(r.GetMissing()) }),
	), table.Records(rows))
}

var trackSuccesses = map[controlpb.TrackStatus]string{
	controlpb.TrackStatus_TRACK_STATUS_STARTED: "tracking started",
	controlpb.TrackStatus_TRACK_STATUS_STOPPED: "tracking stopped",
	controlpb.TrackStatus_TRACK_STATUS_CHANGED: "the interval changed",
}

// PrintTracking prints the reply to a request to start or stop tracking. A refusal is an error.
func PrintTracking(response *controlpb.TrackResponse) error {
	status := response.GetStatus()
	if status != controlpb.TrackStatus_TRACK_STATUS_FAILED && response.GetReason() != "" {
		console.Warn(response.GetReason())
	}
	switch {
	case trackSuccesses[status] != "":
		_, err := fmt.Println(trackSuccesses[status], "at", moment(response.GetSeconds()))
		return err
	case status == controlpb.TrackStatus_TRACK_STATUS_ALREADY_RUNNING:
		return errors.New("tracking is already running; `memcensus ctl track stop` stops it")
	case status == controlpb.TrackStatus_TRACK_STATUS_NOT_RUNNING:
		return errors.New("tracking is not running; `memcensus ctl track start` starts it")
	}
	return errors.New("tracking failed: " + response.GetReason())
}

// ProcessOf names the process of a capture.
func ProcessOf(c *controlpb.Capture) string {
	return fmt.Sprintf("%s (pid %d)", c.GetProcess(), c.GetPid())
}

// PrintCapture says how a collection or a heap dump has fared. A refusal or a failure is an error.
func PrintCapture(c *controlpb.Capture) (err error) {
	who := text.Safe(ProcessOf(c))
	what := "garbage collection in " + who
	if c.GetPath() != "" {
		what = "heap dump of " + who
	}
	switch c.GetStatus() {
	case controlpb.CaptureStatus_CAPTURE_STATUS_RUNNING:
		_, err = fmt.Printf("request %d: %s running since %s\n", c.GetId(), what, moment(c.GetStartSeconds()))
	case controlpb.CaptureStatus_CAPTURE_STATUS_SUCCESS:
		_, err = fmt.Printf("request %d: %s done at %s, after %s\n", c.GetId(), what, moment(c.GetEndSeconds()),
			moment(c.GetEndSeconds()-c.GetStartSeconds()))
		growth := prose.DescribeGrowth(model.AmountAt(c.AddedBytes), model.AmountAt(c.KeptBytes))
		if err == nil && growth != "" {
			_, err = fmt.Println(growth)
		}
		if err == nil && c.GetPath() != "" {
			_, err = fmt.Printf("Its %s are read by: %s\n", units.Bytes(c.GetBytes()),
				text.Safe(console.ShellWords("memcensus", "heap", c.GetPath())))
		}
	case controlpb.CaptureStatus_CAPTURE_STATUS_IN_PROGRESS:
		err = fmt.Errorf("%s: %s; `memcensus ctl status %d` says when it has ended", who, c.GetReason(), c.GetId())
	case controlpb.CaptureStatus_CAPTURE_STATUS_NOT_PROFILING:
		err = errors.New(c.GetReason())
		if c.GetPid() != 0 {
			err = fmt.Errorf("%s: %w", who, err)
		}
	default:
		err = fmt.Errorf("request %d: %s failed: %s", c.GetId(), what, c.GetReason())
	}
	return err
}
