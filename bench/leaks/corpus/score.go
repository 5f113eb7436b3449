package corpus

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
)

// Outcome is how a verdict compares with the truth.
type Outcome string

// The outcomes. The last two are wrong verdicts.
const (
	Placed    Outcome = "found and placed"
	Misplaced Outcome = "found elsewhere"
	Cleared   Outcome = "cleared"
	Undecided Outcome = "cannot tell"
	Passed    Outcome = "LEAK PASSED"
	Accused   Outcome = "ACCUSED"
)

// Leak is a row of the findings table.
type Leak struct {
	Kind, Text, Path string
	PID              int
	Frames           []string
	Rate             float64 `json:"bytes_per_second"`
}

// Score is the verdict on one case.
type Score struct {
	Outcome Outcome
	// Reason is what `check --no-leaks` says.
	Reason string
	Leaks  []Leak
}

// Judge reads the recording of a case. Each leaky case has one process that leaks,
// so a finding in a second is an accusation.
func Judge(memcensus string, c Case, file string) (score Score, err error) {
	var verdicts []struct {
		Holds  *bool
		Reason string
	}
	output, _ := exec.Command(memcensus, "check", file, "--no-leaks", "--format", "json").Output()
	if err := json.Unmarshal(output, &verdicts); err != nil || len(verdicts) != 1 {
		return score, fmt.Errorf("the verdict on %s is %q", file, output)
	}
	output, err = exec.Command(memcensus, "report", file, "--table", "findings", "--format", "json").Output()
	if err == nil {
		err = json.Unmarshal(output, &score.Leaks)
	}
	if err != nil {
		return score, fmt.Errorf("the findings of %s: %w", file, err)
	}
	score.Reason, score.Leaks = verdicts[0].Reason, slices.DeleteFunc(score.Leaks, func(l Leak) bool { return l.Kind != "leak" })
	switch holds := verdicts[0].Holds; {
	case holds == nil:
		score.Outcome = Undecided
	case *holds && c.Leaks():
		score.Outcome = Passed
	case *holds:
		score.Outcome = Cleared
	case !c.Leaks() || slices.ContainsFunc(score.Leaks, func(l Leak) bool { return l.PID != score.Leaks[0].PID }):
		score.Outcome = Accused
	case slices.ContainsFunc(score.Leaks, c.isPlanted):
		score.Outcome = Placed
	default:
		score.Outcome = Misplaced
	}
	return score, nil
}

func (c Case) isPlanted(leak Leak) bool {
	return regexp.MustCompile(c.Path).MatchString(leak.Path) && (c.Frame == "" || slices.ContainsFunc(leak.Frames, regexp.MustCompile(c.Frame).MatchString))
}
