package budget

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Limits are what one part of a program is held to.
type Limits struct {
	MaxPeak   Size    `toml:"max-peak"`
	MaxGrowth Portion `toml:"max-growth"`
	// Tolerance is how far the peak may lie above the baseline's.
	Tolerance Portion `toml:"tolerance"`
}

// Any reports whether some limit is set.
func (l Limits) Any() bool { return l.MaxPeak.IsKnown() || l.MaxGrowth.Given || l.Tolerance.Given }

// Part is the limits of some processes, some paths, or some paths of some processes.
type Part struct {
	Process Pattern `toml:"process"`
	Path    Pattern `toml:"path"`
	// Each holds every process to the limits by itself, in place of their sum.
	Each bool `toml:"each"`
	Limits
}

// Set is all the budgets of a check, as a budget file has them. Its own limits are for the footprint.
type Set struct {
	Limits
	NoLeaks bool   `toml:"no-leaks"`
	Parts   []Part `toml:"budget"`
}

// Pattern is a name in which * stands for any run of characters but "/", ? for one
// and [abc] for one of a set. The empty pattern matches everything.
type Pattern struct {
	Text     string
	elements []string
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) error {
	p.Text = strings.Trim(strings.TrimSpace(string(text)), "/")
	p.elements = strings.Split(p.Text, "/")
	if p.Text == "" {
		return fmt.Errorf("the pattern %q is empty; give a name, or leave the line out", text)
	}
	for _, element := range p.elements {
		if _, err := path.Match(element, ""); err != nil || element == "**" {
			return fmt.Errorf(`%q is not a pattern; use * for any name, and write \\[ for a bracket. `+
				`A path includes all below it`, text)
		}
	}
	return nil
}

// MatchesProcess reports whether the pattern is the process's name, its type, or both.
func (p *Pattern) MatchesProcess(proc *model.ProcessInfo) bool {
	flat := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	return p.Text == "" || slices.ContainsFunc([]string{proc.Name, proc.Type, proc.Role()}, func(name string) bool {
		matches, _ := path.Match(flat(p.Text), flat(name))
		return matches && name != ""
	})
}

// MatchesPath reports whether the pattern is a path or one of its parents, and
// whether it is the path itself.
func (p *Pattern) MatchesPath(rest string) (matches, exactly bool) {
	more := true
	for _, pattern := range p.elements {
		if !more {
			return false, false
		}
		var element string
		element, rest, more = strings.Cut(rest, "/")
		if matches, _ := path.Match(pattern, element); !matches && pattern != element {
			return false, false
		}
	}
	return true, !more
}

// Size is a number of bytes, such as "500M". It is unknown if not given.
type Size struct{ model.Amount }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := units.ParseBytes(string(text))
	s.Amount = model.Known(size)
	return err
}

// Portion is a size or a percentage.
type Portion struct {
	units.Portion
	Given bool
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Portion) UnmarshalText(text []byte) (err error) {
	p.Portion, err = units.ParsePortion(string(text))
	p.Given = true
	if err == nil && p.IsZero() && bytes.ContainsAny(text, "123456789") {
		return fmt.Errorf("%s is less than a byte; write a size such as \"10M\", or a percentage such as \"10%%\"",
			text)
	}
	return err
}
