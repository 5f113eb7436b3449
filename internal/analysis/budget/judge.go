package budget

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// judge holds the series of a recording to their limits, and fills a Verdict.
type judge struct {
	*Check
	Verdict
	// In these two, processes are named as the verdict names them.
	recording, baseline *model.Recording
	window              window
}

func (j *judge) warn(warning string) {
	if !slices.Contains(j.Warnings, warning) {
		j.Warnings = append(j.Warnings, warning)
	}
}

// add gives a measured result its outcome. gap says what is missing that could raise the value,
// and margin how far that may be off.
func (j *judge) add(result Result, gap string, margin int64) {
	excess := result.Measured.OrZero() - result.Limit.OrZero()
	if near := withinMargin(result, margin); near != "" {
		gap = near
		if !j.AllowGaps {
			excess, result.Evidence = 0, nil
		}
	}
	switch {
	case excess > 0:
		result.Outcome, result.Reason = Broken, cmp.Or(result.Reason, "over by "+units.Bytes(excess))
	case gap != "" && j.AllowGaps:
		j.warn(gap)
	case gap != "":
		result.Outcome, result.Reason = Undecided, gap+"; --allow-gaps judges by what was measured"
	}
	j.Results = append(j.Results, result)
}

// addPeak adds the result for a peak. If that is a spike, which no comparison of dumps would show, it says so.
func (j *judge) addPeak(s *series, result Result, gap string, limitMargin int64) {
	excess := result.Measured.OrZero() - result.Limit.OrZero()
	if excess > 0 && s.spike != nil && s.peak() == s.polled {
		result.Reason = cmp.Or(result.Reason, "over by "+units.Bytes(excess)) + ": " +
			explain.DescribeSpike(j.recording, *s.spike)
		if s.highestInDumps() < result.Limit.OrZero() {
			result.Evidence = nil
		}
	}
	j.add(result, gap, s.peakMargin()+limitMargin)
}

func (j *judge) undecided(name string, limit model.Amount, reason string) {
	j.Results = append(j.Results, Result{Budget: name, Limit: limit, Outcome: Undecided, Reason: reason})
}

// describe returns the end of a budget's name, such as " of cache/* in worker".
func describe(part Part) string {
	process := part.Process.Text
	if part.Each {
		process = "each " + cmp.Or(process, "process")
	}
	switch {
	case part.Path.Text != "" && process != "":
		return " of " + part.Path.Text + " in " + process
	case part.Path.Text != "" || process != "":
		return " of " + part.Path.Text + process
	}
	return ""
}

// at returns the query for dump n, or for the peak if n is noDump.
func at(recording *model.Recording, n int) explain.Query {
	if n == noDump {
		return explain.Query{Recording: recording, At: explain.AtPeak}
	}
	return explain.Query{Recording: recording, At: explain.AtDump(n)}
}

func (j *judge) judgePart(part Part, now, before *series) {
	subject := describe(part)
	if limit := part.MaxPeak.Amount; limit.IsKnown() && now.absence != "" {
		j.undecided("peak"+subject, limit, now.absence)
	} else if limit.IsKnown() {
		peak := now.peak()
		result := Result{Budget: "peak" + subject, Limit: limit, Measured: model.Known(peak.bytes)}
		if len(j.recording.Dumps) > 1 && peak.dump != 0 {
			first := explain.Query{Recording: j.recording, At: explain.AtFirst}
			result.Evidence = &diff.Comparison{Before: first, After: at(j.recording, peak.dump)}
		}
		j.addPeak(now, result, now.gap(limit.OrZero()), 0)
	}
	if part.MaxGrowth.Given {
		j.judgeGrowth("growth"+subject, part.MaxGrowth.Portion, now)
	}
	if part.Tolerance.Given {
		name := fmt.Sprintf("peak%s within %s of the baseline", subject, part.Tolerance.Portion)
		j.judgeBaseline(name, part.Tolerance.Portion, now, before)
	}
}

func (j *judge) judgeGrowth(name string, allowed units.Portion, s *series) {
	var limit model.Amount
	if allowed.Percent == 0 {
		limit = model.Known(allowed.Bytes)
	}
	start, end, found := s.largestGrowth(j.window)
	if !found {
		j.undecided(name, limit, cmp.Or(s.absence,
			"growth needs two dumps; record for longer, or with a shorter --interval"))
		return
	}
	limit = model.Known(allowed.Of(start.bytes))
	result := Result{Budget: name, Limit: limit, Measured: model.Known(end.bytes - start.bytes)}
	if start.dump != end.dump {
		result.Evidence = &diff.Comparison{Before: at(j.recording, start.dump), After: at(j.recording, end.dump)}
	}
	if excess := end.bytes - start.bytes - limit.OrZero(); excess > 0 {
		result.Reason = fmt.Sprintf("over by %s: from %s at %s to %s at %s", units.Bytes(excess),
			units.Bytes(start.bytes), units.Time(start.time), units.Bytes(end.bytes), units.Time(end.time))
	}
	j.add(result, s.gap(start.bytes+limit.OrZero()), s.margins[start.dump]+s.margins[end.dump])
}

func (j *judge) judgeBaseline(name string, tolerance units.Portion, now, before *series) {
	switch {
	case before.absence != "":
		j.undecided(name, model.Amount{}, "in the baseline, "+before.absence)
		return
	case now.absence != "":
		j.undecided(name, model.Amount{}, now.absence)
		return
	case j.baseline.Info.StandIn != j.recording.Info.StandIn:
		j.undecided(name, model.Amount{}, "the baseline is another kind of file, whose total means something else; "+
			"record both in the same way")
		return
	}
	base, peak := before.peak(), now.peak()
	limit := base.bytes + tolerance.Of(base.bytes)
	evidence := diff.Comparison{Before: at(j.baseline, noDump), After: at(j.recording, noDump)}
	if base.dump >= 0 && peak.dump >= 0 {
		evidence = diff.Comparison{Before: at(j.baseline, base.dump), After: at(j.recording, peak.dump)}
	}
	result := Result{Budget: name, Limit: model.Known(limit), Measured: model.Known(peak.bytes), Evidence: &evidence}
	if peak.bytes > limit {
		result.Reason = fmt.Sprintf("%s above the baseline's %s",
			units.Bytes(peak.bytes-base.bytes), units.Bytes(base.bytes))
		if gap := before.gap(base.bytes); gap != "" {
			j.warn("the baseline may be too low: " + gap)
		}
	}
	j.addPeak(now, result, now.gap(limit), before.peakMargin())
}
