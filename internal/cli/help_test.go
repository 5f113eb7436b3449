package cli

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestFlagsAreListedUnderTheirHeadings(t *testing.T) {
	command := &cobra.Command{}
	command.Flags().SortFlags = false
	command.Flags().BoolP("quiet", "q", false, "say nothing")
	end := flagsUnder("Viewer", command)
	command.Flags().Int("port", 80, "listen at `PORT`, which is a number that the next line has to finish describing")
	end()
	command.Flags().Bool("force", false, "replace")
	command.Flags().Bool("hidden-and-long", false, "")
	_ = command.Flags().MarkHidden("hidden-and-long")

	want := `  -q, --quiet      say nothing
      --force      replace

Viewer:
      --port PORT  listen at PORT, which is a number that the next line has to
                   finish describing (default 80)
`
	if got := listFlags(command.Flags()); got != want {
		t.Errorf("the list is\n%s", got)
	}
}
