package units

import (
	"math"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, text := range []string{"1.5 GiB", "1,000", "512kb", "90%", "1m30s", "2 days"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseBytes(text); err == nil {
			again, err := ParseBytes(Bytes(size))
			// Sizes are shown with three digits. The suffix E is not read.
			if size < 0 || size < 1<<59 && (err != nil || math.Abs(float64(again-size)) > float64(size)/100) {
				t.Errorf("%q is %d, shown as %s, which is %d (%v)", text, size, Bytes(size), again, err)
			}
		}
		if portion, err := ParsePortion(text); err == nil && portion.Of(1<<40) < 0 {
			t.Errorf("%q is %v", text, portion)
		}
		if length, err := ParseTime(text); err == nil && length < 0 {
			t.Errorf("%q is %v", text, length)
		}
	})
}
