package measure

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/source/gpu"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/table"
)

// Doctor tries each way to measure, and prints which work for this user and how to get the rest.
func Doctor(ctx context.Context, format text.Format) error {
	abilities := linux.Probe()
	if present, err := gpu.ProbeNVIDIA(ctx); present {
		abilities = append(abilities, linux.Ability{Name: "NVIDIA GPU memory", Works: err == nil,
			Otherwise: "It stays unknown. Put an nvidia-smi that matches the driver on the PATH."})
	}
	if format == text.Plain {
		_, err := io.WriteString(os.Stdout, describeAbilities(abilities, console.StyleFor(os.Stdout)))
		return err
	}
	return text.WriteTable(os.Stdout, table.New("abilities", []table.Field[linux.Ability]{
		table.Of("ability", table.Text, func(a linux.Ability) any { return a.Name }),
		table.Of("works", table.Flag, func(a linux.Ability) any { return a.Works }),
		table.Of("otherwise", table.Text, func(a linux.Ability) any { return a.Otherwise }),
	}, table.Records(abilities)), format)
}

func describeAbilities(abilities []linux.Ability, style text.Style) string {
	verdict := "This user can measure everything here."
	var list strings.Builder
	for _, ability := range abilities {
		if ability.Works {
			list.WriteString("  yes  " + ability.Name + "\n")
			continue
		}
		verdict = "Some answers are less sharp here than they could be."
		list.WriteString("  " + style.Warning("no") + "   " + ability.Name + "\n")
		list.WriteString(text.Wrap("       ", ability.Otherwise))
	}
	return style.Bold(verdict) + "\n\n" + list.String()
}
