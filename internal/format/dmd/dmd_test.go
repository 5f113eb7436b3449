package dmd

import (
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

const example = `{"version": 5, "invocation": {"dmdEnvVar": null, "mode": "dark-matter"},
"blockList": [
	{"req": 100, "slop": 12, "alloc": "a", "num": 3},
	{"req": 64, "alloc": "a", "addr": "7f00", "contents": ["0", "7f40"]},
	{"req": 32, "alloc": "a", "reps": ["r", "s"]},
	{"req": 8}],
"traceTable": {"a": ["1", "2", "3", "4"], "r": ["5", "6", "4"], "s": ["5"]},
"frameTable": {
	"1": "#01: replace_malloc(unsigned long) (DMD.cpp:1)", "2": "#02: moz_xmalloc[libmozglue.so +0x10]",
	"3": "#03: Decode(int) (image.cpp:42)", "4": "#04: main (main.cpp:7)",
	"5": "#01: Image::SizeOf() const (image.cpp:9)", "6": "#02: Cache::CollectReports(bool) (cache.cpp:3)"}}`

func read(t *testing.T, text string) []model.Sample {
	t.Helper()
	if !Sniff([]byte(text)) {
		t.Fatal("the file is not recognised")
	}
	recording, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	dump, err := recording.Load(0)
	if err != nil {
		t.Fatal(err)
	}
	return dump.Processes[0].Profiles[0].Samples
}

func TestMozillasSampleGivesItsTotals(t *testing.T) {
	text, err := os.ReadFile(testenv.Shared(t, "firefox/public/script-diff-dark-matter1.json"))
	if err != nil {
		t.Fatal(err)
	}
	var totals [3][2]int64
	for _, sample := range read(t, string(text)) {
		totals[sample.Reported.OrZero()][0] += sample.LiveBytes()
		totals[sample.Reported.OrZero()][1] += sample.LiveCount()
	}
	if want := [3][2]int64{{94335, 19}, {11391, 5}, {1151, 2}}; totals != want {
		t.Errorf("the bytes and blocks reported 0, 1 and 2 times are %v, want %v", totals, want)
	}
}

func TestEachModeSaysWhatItKnows(t *testing.T) {
	type row struct {
		stack              string
		live, total, count int64
		reported           model.Amount
		reporters          string
	}
	const decode = "main > Decode(int)"
	unchecked := []row{{stack: decode, live: 432, total: 432, count: 5}, {stack: notRecorded, live: 8, total: 8, count: 1}}
	for mode, want := range map[string][]row{
		darkMatter: {
			{decode, 400, 400, 4, model.Known(0), ""},
			{decode, 32, 32, 1, model.Known(2), "Cache::CollectReports; Image::SizeOf() const"},
			{notRecorded, 8, 8, 1, model.Known(0), ""},
		},
		live:       unchecked,
		scan:       unchecked,
		cumulative: {{stack: decode, total: 432, count: 5}, {stack: notRecorded, total: 8, count: 1}},
	} {
		var got []row
		for _, s := range read(t, strings.Replace(example, darkMatter, mode, 1)) {
			got = append(got, row{strings.Join(s.Stack.Names(), " > "), s.LiveBytes(), s.AllocatedBytes, s.AllocatedCount, s.Reported, s.Reporters})
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", mode, got, want)
		}
	}
}

func TestFramesWithAndWithoutSymbols(t *testing.T) {
	xul := &model.Module{Path: "/opt/fire fox/libxul.so"}
	line := func(function, file string, number int) []model.Line {
		return []model.Line{{Function: function, File: file, Number: number}}
	}
	for text, want := range map[string]model.Frame{
		"F(void (*)(int)) const (a/b.cpp:12)":           {Lines: line("F(void (*)(int)) const", "a/b.cpp", 12)},
		`operator[](int) [C:\src (x86)\b.h:3]`:          {Lines: line("operator[](int)", `C:\src (x86)\b.h`, 3)},
		"??? (???:???)":                                 {Lines: line("???", "", 0)},
		"???[/opt/fire fox/libxul.so +0x1f]":            {Module: xul, Address: 0x1f},
		"G(int) [/opt/fire fox/libxul.so + 0x2]":        {Module: xul, Address: 2, Lines: line("G(int)", "", 0)},
		"G(int) (/opt/fire fox/libxul.so + 0x2)":        {Module: xul, Address: 2, Lines: line("G(int)", "", 0)},
		"operator[](int)[/opt/fire fox/libxul.so +0x2]": {Module: xul, Address: 2, Lines: line("operator[](int)", "", 0)},
		"anything else":                                 {Lines: line("anything else", "", 0)},
	} {
		if got := newStackTable(nil).parseFrame(text); !reflect.DeepEqual(*got, want) {
			t.Errorf("%q gave %+v in %+v, want %+v", text, *got, got.Module, want)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"version": 5`, `"version": 4`, "has version 4"},
		{`"version": 5,`, ``, `lacks its "version"`},
		{`"dark-matter"`, `"bright"`, `the mode "bright"`},
		{`"mode"`, `"mood"`, `lacks the "mode"`},
		{`"req": 100`, `"req": -1`, `at "/blockList/0/req": it should be a whole number`},
		{`"req": 64`, `"req": "64"`, `at "/blockList/1/req": it should be a whole number`},
		{`"req": 8`, ``, `lacks its size`},
		{`"num": 3`, `"num": 9007199254740992`, "over 64 PiB"},
		{`"s": [`, `"t": [`, `"traceTable" lacks "s"`},
		{`"6": "`, `"7": "`, `"frameTable" lacks "6"`},
		{`"traceTable"`, `"blockList": [], "traceTable"`, "it is there twice"},
		{`{"req": 8}`, `{"req": 8},`, "not valid JSON at byte"},
		{`3)"}}`, `3)"}}{}`, "more follows"},
		{`null`, strings.Repeat("[", 20000), "limit of 10000 levels"},
	} {
		if _, err := Read(strings.NewReader(strings.Replace(example, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.30s: got the error %v, want %q", c.new, err, c.want)
		}
	}
}

func TestCutFileIsRefused(t *testing.T) {
	for length := range len(example) {
		if _, err := Read(strings.NewReader(example[:length])); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut after %q: got the error %v", example[:length], err)
		}
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = 'x'
	}
	return len(into), nil
}

func TestEndlessStringMeetsTheLimit(t *testing.T) {
	if _, err := Read(io.MultiReader(strings.NewReader(`{"other": ["`), endless{})); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("got the error %v", err)
	}
}

func TestOneStepPastALimitIsRefused(t *testing.T) {
	for want, value := range map[string]string{
		"limit of 4 MiB":        `"` + strings.Repeat("x", maxTokenBytes) + `"`,
		"limit of 10000 levels": strings.Repeat("[", maxNesting) + strings.Repeat("]", maxNesting),
	} {
		if _, err := Read(strings.NewReader(`{"other":` + value + `}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOtherJSONIsLeftAlone(t *testing.T) {
	for _, text := range []string{`{"version": 1, "reports": []}`, `{"threads": [{"frameTable": {"length": 0}}]}`, `["blockList"]`} {
		if Sniff([]byte(text)) {
			t.Errorf("%s is taken for a DMD file", text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(example)
	f.Fuzz(func(t *testing.T, text string) {
		recording, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		dump, _ := recording.Load(0)
		for _, sample := range dump.Processes[0].Profiles[0].Samples {
			if sample.LiveBytes() < 0 || sample.AllocatedCount < 0 || len(sample.Stack.Names()) == 0 {
				t.Errorf("got the sample %+v", sample)
			}
		}
	})
}
