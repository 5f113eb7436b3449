package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
)

func (j *judge) judgeLeaks() error {
	const name = "no leaks"
	report, err := findings.FindLeaks(j.recording)
	if err != nil {
		return err
	}
	if report.TooShort != "" {
		j.Results = append(j.Results, Result{Budget: name, Limit: model.Known(0), IsCount: true, Outcome: Undecided, Reason: report.TooShort})
		return nil
	}
	var sentences []string
	for _, leak := range report.Leaks {
		sentences = append(sentences, leak.Text)
	}
	gap := damage(j.recording)
	if i := slices.IndexFunc(report.Unjudged, func(u findings.Unjudged) bool { return !u.Brief }); i >= 0 {
		gap = fmt.Sprintf("%s could not be judged: %s", j.recording.Proc(report.Unjudged[i].Proc).Label(), report.Unjudged[i].Why)
	}
	j.add(Result{Budget: name, Limit: model.Known(0), Measured: model.Known(int64(len(sentences))), IsCount: true, Reason: strings.Join(sentences, "\n")}, gap)
	return nil
}
