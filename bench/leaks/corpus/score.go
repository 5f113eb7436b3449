package corpus

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
)

// Outcome is how the findings compare with the truth.
type Outcome string

// The outcomes. Only the first two are right.
const (
	Placed    Outcome = "found and placed"
	Cleared   Outcome = "cleared"
	Misplaced Outcome = "MISPLACED"
	Missed    Outcome = "MISSED"
	Accused   Outcome = "ACCUSED"
	NotJudged Outcome = "TOO SHORT"
)

// Leak is a row of the findings table.
type Leak struct {
	Kind, Text, Path string
	Frames           []string
	Rate             float64 `json:"bytes_per_second"`
}

// Score reads the recording of a case. Each leaky case has one process that leaks,
// so a second finding is an accusation.
func Score(memcensus string, c Case, file string) (Outcome, []Leak, error) {
	output, err := exec.Command(memcensus, "report", file, "--table", "findings", "--format", "json").Output()
	var leaks []Leak
	if err == nil {
		err = json.Unmarshal(output, &leaks)
	}
	if err != nil {
		return "", nil, fmt.Errorf("the findings of %s: %w", file, err)
	}
	switch leaks = slices.DeleteFunc(leaks, func(l Leak) bool { return l.Kind != "leak" }); {
	case len(leaks) == 0:
		// A recording that was not judged clears nobody.
		hint, err := exec.Command(memcensus, "report", file).Output()
		if regexp.MustCompile(`too\s+short\s+to\s+judge`).Match(hint) {
			return NotJudged, nil, err
		} else if c.Leaks() {
			return Missed, nil, err
		}
		return Cleared, nil, err
	case len(leaks) > 1 || !c.Leaks():
		return Accused, leaks, nil
	case regexp.MustCompile(c.Path).MatchString(leaks[0].Path) && (c.Frame == "" || slices.ContainsFunc(leaks[0].Frames, regexp.MustCompile(c.Frame).MatchString)):
		return Placed, leaks, nil
	}
	return Misplaced, leaks, nil
}
