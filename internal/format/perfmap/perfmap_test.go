package perfmap

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/model"
)

// The names on the left are as the runtimes write them.
var writtenNames = map[string]string{
	"JS:*loadOrders /srv/shop.js:1:20":                  "loadOrders /srv/shop.js:1",
	"JS:+'get total /srv/my shop/a.js:2:9":              "get total /srv/my shop/a.js:2",
	"LazyCompile:~Module._load node:internal/loader:7":  "Module._load node:internal/loader:7",
	"JS:^ file:///srv/shop.mjs:4:1":                     "(anonymous at shop.mjs:4) /srv/shop.mjs:4",
	"JS:~run https://h/a.js?token=abc123:4:1":           "run https://h/a.js?token=***:4",
	"JS:~load data:text/javascript;base64,c2VzYW1l:1:9": "load data:text/javascript;base64:1",
	"JS:~load data:text/javascript,let key = 'sesa":     "load data:text/javascript:0",
	"Eval:~ [eval]:1:1":                                 "(anonymous at [eval]:1) [eval]:1",
	"RegExp:card-4111.*":                                "stub RegExp",
	"Builtin:JSEntry":                                   "stub JSEntry",
	"py::Shop.load:/srv/shop.py":                        "Shop.load /srv/shop.py:0",
	"py::_find_and_load:<frozen importlib._bootstrap>":  "_find_and_load <frozen importlib._bootstrap>:0",
	"void [Shop] Shop.Orders::Load(int32,!!0[])[Tier1]": "Shop.Orders.Load",
	"instance class [System.Runtime]System.String[] [Shop] Shop.Orders+<>c::<Main>b__2_0()[MinOptJitted]": "Shop.Orders.<>c.<Main>b__2_0",
	"instance void [CoreLib] System.Collections.Generic.List`1[System.IntPtr]::Grow(int32)[QuickJitted]":  "System.Collections.Generic.List.Grow",
	"stub CreateHelper<DynamicHelper>":                    "stub CreateHelper",
	"void App$Session.<init>(int, long[])":                "App$Session.<init>",
	"java.lang.Object java.util.HashMap.putVal(int, int)": "java.util.HashMap.putVal",
	"Interpreter":                         "stub Interpreter",
	"StubRoutines (1)":                    "stub StubRoutines",
	"I2C/C2I adapters":                    "stub I2C/C2I adapters",
	"$global::call_light_bif_shared":      "stub call_light_bif_shared",
	"$global:resolver/2-CodeInfoPrologue": "global:resolver/2",
	"[JIT] load@/srv/shop.rb:3":           "load /srv/shop.rb:3",
	"wasm[0]::function[7]":                "wasm[0]::function[7]",
}

func TestNamesAreThoseThatUsersKnow(t *testing.T) {
	for written, want := range writtenNames {
		frame := frameOf(written)
		line := frame.Lines[0]
		got := line.Function
		if frame.Kind == model.FrameGenerated {
			got = "stub " + got
		} else if line.File != "" {
			got += fmt.Sprintf(" %s:%d", line.File, line.Number)
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", written, got, want)
		}
	}
}

func namesIn(index *table, text string, addresses ...uint64) []string {
	file := strings.NewReader(text)
	index.update(file, file.Size())
	return index.lookUp(file, addresses)
}

func TestTheLatestLineThatCoversAnAddressNamesIt(t *testing.T) {
	text := "1000 100 old\r\n0x1040 0x10 new one\nnonsense\n\n2000 0 empty\nffffffffffffffff 2 wraps\n" +
		"3000\t10\t" + strings.Repeat("x", 3*maxLineBytes) + " 4000 10 inside\n5000 10 hal"
	var index table
	got := namesIn(&index, text, 0, 0x1000, 0x1040, 0x1050, 0x1100, 0x2000, 0x4000, 0x5000)
	if want := []string{"", "old", "new one", "old", "", "", "", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got = namesIn(&index, text+"f\n", 0x3000, 0x5000); !strings.HasPrefix(got[0], "xxx") || got[1] != "half" {
		t.Errorf("once the last line is whole, got %.20q", got)
	}
	anew := strings.Repeat("6000 10 anew\n", len(text))
	if got = namesIn(&index, anew, 0x1000, 0x6000); !slices.Equal(got, []string{"", "anew"}) {
		t.Errorf("once it is written anew, got %q", got)
	}
}

func FuzzMap(f *testing.F) {
	for name := range writtenNames {
		f.Add("10 20 "+name+"\n0x18 0x4 next\n", uint(9), uint64(0x17))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint, address uint64) {
		if len(text) >= maxLineBytes {
			return
		}
		var want string
		for line := range strings.Lines(text) {
			if start, size, name, ok := parseLine(line); ok && strings.HasSuffix(line, "\n") && address-start < size {
				want = name
			}
		}
		var index table
		namesIn(&index, text[:cut%uint(len(text)+1)], address)
		if got := namesIn(&index, text, address)[0]; got != want {
			t.Fatalf("read in two parts it gives %q, want %q", got, want)
		}
		if line := frameOf(want).Lines[0]; line.Function == "" || !utf8.ValidString(line.Function+line.File) {
			t.Fatalf("%q gives %+v", want, line)
		}
	})
}
