package perfmap

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// switches make runtimes write a map. module matches the name of the file that holds the runtime, and sign is in
// the arguments of a process that has the switch. Erlang is not among them: it calls C on a stack of its own,
// so its map would name only a stub.
var switches = []struct {
	module     *regexp.Regexp
	text, sign string
}{
	{
		regexp.MustCompile(`^(node|nodejs|libnode\.so.*)$`),
		"`node --perf-basic-prof --interpreted-frames-native-stack`", "--perf-basic-prof",
	},
	{
		regexp.MustCompile(`^lib(coreclr|clrjit|System\..*Native.*)\.so$`),
		"DOTNET_PerfMapEnabled=3 in its environment", "DOTNET_PerfMapEnabled",
	},
	{
		regexp.MustCompile(`^libjvm\.so$`),
		"`java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer` " +
			"(Java 17 or later; the names of compiled methods are then in `--at last`)",
		"DumpPerfMapAtExit",
	},
}

// SwitchFor returns what would make the runtime name the generated code in a stack. It is empty if the
// stack has none, or the runtime is not known.
func SwitchFor(stack *model.Stack) string {
	if !slices.ContainsFunc(stack.Frames, func(f *model.Frame) bool { return f.Kind == model.FrameGenerated }) {
		return ""
	}
	var last *model.Module
	for _, frame := range stack.Frames {
		if frame.Module == nil || frame.Module == last {
			continue
		}
		last = frame.Module
		for _, s := range switches {
			if s.module.MatchString(path.Base(last.Path)) {
				return s.text
			}
		}
	}
	return ""
}

// IsWritten reports whether a process has a map, to judge by its arguments and by the names in its stacks.
func IsWritten(args []string, samples []model.Sample) bool {
	for _, s := range switches {
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, s.sign) }) {
			return true
		}
	}
	isNamed := func(f *model.Frame) bool {
		return f.Kind == model.FrameManaged ||
			f.Kind == model.FrameGenerated && len(f.Lines) > 0 && f.Lines[0].Function != wellknown.GeneratedCode
	}
	return slices.ContainsFunc(samples, func(s model.Sample) bool {
		return s.Stack != nil && slices.ContainsFunc(s.Stack.Frames, isNamed)
	})
}
