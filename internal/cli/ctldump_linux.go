package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/report"
)

func ctlDumpCommand() (*cobra.Command, call) {
	var (
		request controlpb.DumpRequest
		detail  model.Detail
		maps    string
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
	addPIDFlag(command, &request.Pid)
	command.Flags().BoolVar(&request.SummaryOnly, "summary-only", false, "answer without appending to the recording")
	command.Flags().StringArrayVar(&request.NodeNames, "node", nil,
		"print the node at `PATH`, or with PATH/* all below it too (may be repeated)")
	addChoiceFlag(command, &maps, "choice of mappings", "maps WHICH", "the mappings to keep: %s", "none", "modules", "all")
	command.Flags().BoolVar(&request.Minimize, "minimize", false, "ask SDK clients to collect garbage and trim first")
	addFormatFlag(command, &format)

	return command, func(ctx context.Context, recorder *api.Client, _ []string) error {
		request.Detail = controlpb.Detail(controlpb.Detail_value["DETAIL_"+strings.ToUpper(detail.String())])
		request.Maps = controlpb.Maps(controlpb.Maps_value["MAPS_"+strings.ToUpper(maps)])
		response, err := recorder.Dump(ctx, &request)
		if err != nil {
			return err
		}
		return report.PrintDump(response, len(request.NodeNames) > 0, format)
	}
}
