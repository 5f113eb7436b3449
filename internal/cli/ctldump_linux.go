package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

func ctlDumpCommand() (*cobra.Command, call) {
	var (
		request controlpb.DumpRequest
		detail  model.Detail
		maps    string
		pid     int
		format  text.Format
	)
	command := &cobra.Command{
		Use:   "dump",
		Short: "Take a dump now",
		Long: `Take a dump now, append it to the recording, and print its number and footprint.
JSON and CSV have a row for each process, or with --node for each chosen node.`,
		Args: cobra.NoArgs,
	}
	addDetailFlag(command, &detail, "how much to measure")
	addFlag(command, &pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "only this process"})
	command.Flags().BoolVar(&request.SummaryOnly, "summary-only", false, "answer without appending to the recording")
	command.Flags().StringArrayVar(&request.NodeNames, "node", nil, "print the node at `PATH`, or with PATH/* all below it too (may be repeated)")
	mapsChoices := []string{"none", "modules", "all"}
	addFlag(command, &maps, oneOf("choice of mappings", mapsChoices), flagSpec{"maps", "WHICH", "", "the mappings to keep: " + alternatives(mapsChoices), mapsChoices})
	command.Flags().BoolVar(&request.Minimize, "minimize", false, "ask SDK clients to collect garbage and trim first")
	addFormatFlag(command, &format)

	return command, func(ctx context.Context, recorder *api.Client, _ []string) error {
		request.Pid = int32(pid)
		request.Detail = controlpb.Detail(controlpb.Detail_value["DETAIL_"+strings.ToUpper(detail.String())])
		request.Maps = controlpb.Maps(controlpb.Maps_value["MAPS_"+strings.ToUpper(maps)])
		response, err := recorder.Dump(ctx, &request)
		if err != nil {
			return err
		}
		for _, process := range response.GetProcesses() {
			if process.GetMissing() != "" {
				printWarnings([]string{fmt.Sprintf("%s (pid %d): %s", process.GetName(), process.GetPid(), process.GetMissing())})
			}
		}
		withNodes := len(request.NodeNames) > 0
		if format == text.Plain {
			if _, err := fmt.Println(describeDump(response)); err != nil || !withNodes {
				return err
			}
		}
		return text.WriteTable(os.Stdout, dumpResponseTable(response, withNodes), format)
	}
}

func describeDump(response *controlpb.DumpResponse) string {
	name := "summary"
	if response.Dump != nil {
		name = fmt.Sprint("dump ", response.GetDump())
	}
	return fmt.Sprintf("%s at %s: footprint %s, %s", name, moment(response.GetSeconds()),
		text.Qualified(response.GetFootprint(), response.GetLowerBound(), response.GetEstimated()), units.Plural(len(response.GetProcesses()), "process"))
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
