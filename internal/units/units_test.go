package units

import (
	"testing"
	"time"
)

func TestSizesHaveThreeDigits(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 B", 999: "999 B", 1000: "0.98 KiB", 10239: "10.0 KiB", 1023 << 10: "1.00 MiB",
		298 << 20: "298 MiB", 3 << 29: "1.50 GiB", -10 << 20: "-10.0 MiB", 1<<63 - 1: "8.00 EiB",
	} {
		if got := Bytes(bytes); got != want {
			t.Errorf("%d is %q, want %q", bytes, got, want)
		}
	}
	if got := Count(-1234567) + " " + Count(-123) + " " + Plural(1000, "process") + " " + Change(5); got != "-1,234,567 -123 1,000 processes +5 B" {
		t.Errorf("got %q", got)
	}
}

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "500M": 500 << 20, "1.5 GiB": 3 << 29, "512kb": 512 << 10, " 64.0 KiB ": 64 << 10,
		"2Gi": 2 << 30, ".5k": 512, "65,536": 65536, "12 bytes": 12, "1.5\u00a0GiB": 3 << 29,
	} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("%q is %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "M", "-1", "1,5G", "1,500 GiB", "1e3", "5 MiBs", "9000P", "1.2.3"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("%q was taken for %d", text, got)
		}
	}
}

func TestTimes(t *testing.T) {
	for text, want := range map[string]string{
		"250ms": "250 ms", "1.5": "1.50 s", "30 sec": "30.0 s", "2 min": "2:00", "1h2m5s": "1:02:05", "2d": "48:00:00", "999.9ms": "1.00 s",
	} {
		if d, err := ParseTime(text); Time(d) != want || err != nil {
			t.Errorf("%q is %q, %v", text, Time(d), err)
		}
	}
	for _, text := range []string{"", "soon", "-1s", "999999d"} {
		if d, err := ParseTime(text); err == nil || d != time.Duration(0) {
			t.Errorf("%q was taken for %v", text, d)
		}
	}
}
