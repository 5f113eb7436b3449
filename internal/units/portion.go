package units

import (
	"fmt"
	"strconv"
	"strings"
)

// Portion is a size that is given in bytes, or as a percentage of another size.
type Portion struct {
	Bytes   int64
	Percent float64
}

// ParsePortion reads a size as ParseBytes does, or a percentage such as "90%".
func ParsePortion(text string) (Portion, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	if !isPercent {
		bytes, err := ParseBytes(text)
		return Portion{Bytes: bytes}, err
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent >= 0 && percent <= 1e6) {
		return Portion{}, fmt.Errorf("%q is not a percentage; write it as 10%% or 2.5%%", text)
	}
	return Portion{Percent: percent}, nil
}

// IsZero reports whether the portion is nothing of any size.
func (p Portion) IsZero() bool { return p == Portion{} }

// Of returns the portion's bytes, given the size that a percentage refers to.
func (p Portion) Of(whole int64) int64 { return p.Bytes + int64(float64(whole)*p.Percent/100) }

func (p Portion) String() string {
	if p.Percent > 0 {
		return strconv.FormatFloat(p.Percent, 'f', -1, 64) + "%"
	}
	return Bytes(p.Bytes)
}
