// Package units reads and writes sizes and times as people do.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Bytes returns a size in IEC units, to three significant digits.
func Bytes(bytes int64) string {
	value := math.Abs(float64(bytes))
	if value < 1000 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	unit := 0
	for value /= 1024; value >= 999.5; value /= 1024 {
		unit++
	}
	decimals := 0
	switch {
	case value < 9.995:
		decimals = 2
	case value < 99.95:
		decimals = 1
	}
	return fmt.Sprintf("%.*f %ciB", decimals, math.Copysign(value, float64(bytes)), "KMGTPE"[unit])
}

// Change returns a size with its sign.
func Change(bytes int64) string {
	if bytes > 0 {
		return "+" + Bytes(bytes)
	}
	return Bytes(bytes)
}

// Count returns a number with its thousands set apart.
func Count(number int64) string {
	digits := strconv.FormatInt(number, 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural returns a count with its noun: "1 process", "2 processes".
func Plural(count int, noun string) string {
	switch {
	case count == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return Count(int64(count)) + " " + noun
}

// Time returns a length of time, or a moment of a recording: "40 ms", "1.25 s",
// "2:05", "1:02:05".
func Time(d time.Duration) string {
	seconds := int(d.Round(time.Second).Seconds())
	switch {
	case d < 999500*time.Microsecond:
		return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
	case d < 9995*time.Millisecond:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d < 59950*time.Millisecond:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case seconds < 3600:
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// plainSpaces trims a text. A size that is copied from a page often has a no-break
// space before its unit.
func plainSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }

var sizePattern = regexp.MustCompile(`^(\d{1,3}(?:[,_]\d{3})+|\d*)(\.\d+)?\s*(?:([kmgtp])i?)?(?:b|bytes?)?$`)

// ParseBytes reads a size such as "500M", "1.5 GiB" or "512kb". Every suffix is a
// power of 1024, as it is for memory in the kernel, the JVM and Docker.
func ParseBytes(text string) (int64, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToLower(plainSpaces(text)))
	// "1,500 GiB" may be meant as one and a half.
	if parts == nil || parts[1]+parts[2] == "" || parts[3] != "" && strings.Contains(parts[1], ",") {
		return 0, fmt.Errorf("%q is not a size; write it like 4096, 512K or 1.5GiB", text)
	}
	value, _ := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(parts[1])+parts[2], 64)
	if parts[3] != "" {
		value = math.Ldexp(value, 10*(1+strings.Index("kmgtp", parts[3])))
	}
	if value >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is too large; the most is 8191 PiB", text)
	}
	return int64(math.Round(value)), nil
}

var longUnits = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "days", "d", "day", "d")

// ParseTime reads a length of time such as "250ms", "1m30s" or "2d". A bare
// number means seconds.
func ParseTime(text string) (time.Duration, error) {
	short := longUnits.Replace(strings.ToLower(plainSpaces(text)))
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(short, "d"); ok {
		short, scale = days+"h", 24
	} else if strings.Trim(short, "0123456789.") == "" {
		short += "s"
	}
	d, err := time.ParseDuration(short)
	if err != nil || d < 0 || d > math.MaxInt64/scale {
		return 0, fmt.Errorf("%q is not a length of time; write it like 250ms, 30s or 2h", text)
	}
	return d * scale, nil
}
