package symbol

import (
	"strconv"
	"strings"
	"testing"
)

func TestReadableName(t *testing.T) {
	for symbol, want := range map[string]string{
		"malloc":                        "malloc",
		"grow.part.0.cold":              "grow",
		"main.partition":                "main.partition",
		"_Znwm":                         "operator new",
		"_ZN4shop4CartIlE3addEl.isra.0": "shop::Cart::add",
		"_ZZ4mainENKUliE_clEi":          "main::{lambda(int)#1}::operator()",
		"_ZN4shop3add17h0123456789abcdefE.llvm.77": "shop::add",
		"_RINvCs1_4shop3addhE":                     "shop::add",
		"_Zbroken":                                 "_Zbroken",
		"bad\xffbyte":                              "bad\uFFFDbyte",
	} {
		if got := ReadableName(symbol); got != want {
			t.Errorf("%q reads %q, want %q", symbol, got, want)
		}
	}
}

// doubling returns template arguments of which each holds the one before it twice.
func doubling() string {
	arguments := "1aIiiE"
	for i := range 100 {
		previous := "S" + strings.ToUpper(strconv.FormatInt(int64(i+1), 36)) + "_"
		arguments += "S0_I" + previous + previous + "E"
	}
	return arguments
}

func TestHostileNamesStayShort(t *testing.T) {
	for _, symbol := range []string{
		"_Z1fI" + doubling() + "Evv",
		"_ZZ1fI" + doubling() + "EvT_E1g",
		"_ZZ1fI" + doubling() + "EvS2S_DpT_EN1gcvS2S_E",
		"_ZN1fI" + doubling() + "EcvS2S_Ev",
		"_Z1fI" + strings.Repeat("P", 16000) + "iEvv",
		"_R" + strings.Repeat("Nv", 8000),
		"_RNvB_1a",
		strings.Repeat("x", 16000),
	} {
		if name := ReadableName(symbol); name == "" || len(name) > 1<<maxNameBits {
			t.Errorf("%.20s… reads as %d bytes", symbol, len(name))
		}
	}
}
