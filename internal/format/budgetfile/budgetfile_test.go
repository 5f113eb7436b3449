package budgetfile

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/model"
)

func parse(text string) (budget.Set, error) {
	file, err := settings.Read("memory.toml", strings.NewReader(text))
	if err != nil {
		return budget.Set{}, err
	}
	return Read(file)
}

const sample = "max-peak = \"1.5 GiB\"\nno-leaks = true\n\n[[budget]]\npath = \"cache/*\" # images\nmax-growth = '10%'\ntolerance = 4096\n"

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, text := range []string{sample, "\xef\xbb\xbf" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), wide} {
		set, err := parse(text)
		if err != nil || set.MaxPeak.Amount != model.Known(3<<29) || !set.NoLeaks || set.Parts[0].Path.Text != "cache/*" ||
			set.Parts[0].MaxGrowth.Of(500) != 50 || set.Parts[0].Tolerance.Of(500) != 4096 {
			t.Errorf("%q gave %+v, %v", text, set, err)
		}
	}
}

func TestAMistakeNamesItsLineAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"\nmax_peak = \"1G\"":                          `:2: there is no key "max_peak"; did you mean max-peak?`,
		"[[budget]]\nlimit = \"1G\"":                   `:2: there is no key "limit" here; use each, max-growth, max-peak, path, process, tolerance`,
		"[[budgets]]\nmax-peak = \"1G\"":               `:1: there is no key "budgets"; did you mean budget?`,
		"max-peak = 500M":                              `:1: the value needs quotes: max-peak = "500M"`,
		"\n\nmax-peak = \"500 apples\"":                `:3: "500 apples" is not a size`,
		"max-growth = \"-5%\"":                         `:1: "-5%" is not a percentage`,
		"max-peak = “1G”":                              `:1: TOML does not take curly quotes`,
		"no-leaks = yes":                               `:1: yes is not a switch's value`,
		"no-leaks = \"true\"":                          `write no-leaks = true or false`,
		"max-peak: 1G":                                 `a line has the form key = "value"`,
		"max-peak = \"1G\"\nmax-peak = \"2G\"":         `:2: `,
		"[[budget]]\nmax-peak = \"1G\"\npath = \"a[\"": `:3: "a[" is not a pattern`,
		"no-leaks = true\n[[budget]]\npath = \"a\"":    `:2: this budget sets no limit`,
		"max-growth = 0.1":                             `less than a byte`,
		"max-peak =\u00a0\"1G\"":                       `:1: the line has a no-break space`,
		"max-peak = \"1G\"\rno-leaks = true":           `:1: a line ends in a bare carriage return`,
		"# nothing yet":                                `sets no budget`,
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestAPathIncludesWhatIsBelowIt(t *testing.T) {
	var pattern budget.Pattern
	if err := pattern.UnmarshalText([]byte("go/*/cache")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][2]bool{"go/heap/cache": {true, true}, "go/heap/cache/a": {true, false}, "go/heap": {}, "go/heap/caches": {}, "go/a/b/cache": {}} {
		if matches, exactly := pattern.MatchesPath(path); [2]bool{matches, exactly} != want {
			t.Errorf("%s: %v, %v", path, matches, exactly)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text); err != nil && !strings.Contains(err.Error(), "memory.toml") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
