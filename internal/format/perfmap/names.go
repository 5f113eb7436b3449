package perfmap

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

const maxNameBytes = 1 << 10

// dialects turn the names that runtimes write into those that their users know. The first that matches counts.
var dialects = []struct {
	pattern *regexp.Regexp
	kind    model.FrameKind
	line    func(match []string) model.Line
}{
	// V8: "JS:*load /srv/shop.js:3:14". The sign tells the tier of the compiler.
	{
		regexp.MustCompile(`^(?:JS|LazyCompile|Function|InterpretedFunction|Eval|Script):(?:[~^*+]'?)?(.*)$`),
		model.FrameManaged, func(m []string) model.Line { return javaScriptLine(m[1]) },
	},
	// The rest of a regular expression's name is its text, which may be the program's data.
	{regexp.MustCompile(`^(RegExp)[:.]`), model.FrameGenerated, firstGroup},
	{regexp.MustCompile(`^(?:Builtin|BytecodeHandler|Stub|Handler):([^:].*)$`), model.FrameGenerated, firstGroup},
	// CPython: "py::Shop.load:/srv/shop.py".
	{
		regexp.MustCompile(`^py::([^:]*):(.*)$`),
		model.FrameManaged, func(m []string) model.Line { return model.Line{Function: m[1], File: m[2]} },
	},
	// .NET: "stub CreateHelper<DynamicHelper>", and "instance void [Shop] Shop.Orders::Load(int32)[Optimized]".
	{regexp.MustCompile(`^stub(?:<\d+>)? ([^<]+)`), model.FrameGenerated, firstGroup},
	{
		regexp.MustCompile(`^[^:]* \[[^\[\] ]+\] ([^:]+)::([^(]+)\(`),
		model.FrameManaged, func(m []string) model.Line { return dotnetLine(m[1], m[2]) },
	},
	// HotSpot: "void shop.Orders.load(int, long[])". What has no signature is the virtual machine's own.
	{regexp.MustCompile(`^(?:\S+ )?([^ (]+\.[^ (.]+)\(.*\)$`), model.FrameManaged, firstGroup},
	{
		regexp.MustCompile(`^(Interpreter|StubRoutines|\w+Blob|\w+_Java|.*[ _]([Ss]tubs?|adapters|handlers|chunks))\b`),
		model.FrameGenerated, firstGroup,
	},
	// Erlang: "$global::call_nif_shared", and "$orders:load/1".
	{regexp.MustCompile(`^\$[^:]+::(.+)$`), model.FrameGenerated, firstGroup},
	{regexp.MustCompile(`^\$(.+/\d+)(?:-CodeInfoPrologue)?$`), model.FrameManaged, firstGroup},
	// Ruby: "[JIT] load@/srv/shop.rb:3".
	{
		regexp.MustCompile(`^\[JIT\] (.+?)@(.+):(\d+)$`),
		model.FrameManaged, func(m []string) model.Line { return placedLine(m[1], m[2], m[3]) },
	},
}

// frameOf returns the frame for a name in a map.
func frameOf(name string) *model.Frame {
	kind, line := model.FrameManaged, model.Line{Function: name}
	for _, dialect := range dialects {
		if match := dialect.pattern.FindStringSubmatch(name); match != nil {
			kind, line = dialect.kind, dialect.line(match)
			break
		}
	}
	frame := wellknown.ManagedFrame(line)
	named := &frame.Lines[0]
	frame.Kind, named.Function, named.File = kind, clip(named.Function), clip(named.File)
	return frame
}

func clip(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], "\uFFFD"))
}

func firstGroup(match []string) model.Line { return model.Line{Function: match[1]} }

func placedLine(function, file, number string) model.Line {
	line, _ := strconv.ParseInt(number, 10, 32)
	return model.Line{Function: function, File: file, Number: int(line)}
}

// Both a function's name and its file may have spaces, so a file is first looked for by how it begins.
var scriptPlaces = []*regexp.Regexp{
	regexp.MustCompile(`^(.*?) ((?:/|[a-z]+:).*?):(\d+)(?::\d+)?$`),
	regexp.MustCompile(`^(.*) (\S*?):(\d+)(?::\d+)?$`),
	regexp.MustCompile(`^(.*?) ((?:/|[a-z]+:).*)()$`), // V8 cuts a long name short
}

func javaScriptLine(text string) model.Line {
	for _, place := range scriptPlaces {
		if match := place.FindStringSubmatch(text); match != nil {
			return placedLine(match[1], match[2], match[3])
		}
	}
	return model.Line{Function: strings.TrimSpace(text)}
}

// typeArguments matches the "`1[System.Int32]" of a generic type.
var typeArguments = regexp.MustCompile("`\\d+|\\[.*\\]")

func dotnetLine(class, method string) model.Line {
	class = strings.ReplaceAll(typeArguments.ReplaceAllString(class, ""), "+", ".")
	return model.Line{Function: class + "." + method}
}
