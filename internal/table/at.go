package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// At picks dumps: "peak", "first", "last", "all", a number, a time such as "12.5s",
// or "mark:NAME".
type At string

// The named choices of At.
const (
	AtPeak  At = "peak"
	AtFirst At = "first"
	AtLast  At = "last"
	AtAll   At = "all"
)

const markPrefix = "mark:"

// ParseAt checks the text of --at.
func ParseAt(text string) (At, error) {
	at := At(strings.ToLower(text))
	_, isTime := at.time()
	if n, err := strconv.Atoi(text); err == nil && n >= 0 || isTime || slices.Contains([]At{AtPeak, AtFirst, AtLast, AtAll}, at) {
		return at, nil
	}
	if strings.HasPrefix(text, markPrefix) {
		return At(text), nil
	}
	return "", fmt.Errorf("%q picks no dump; use peak, first, last, all, a dump's number, a time such as 12.5s, or mark:NAME", text)
}

// AtDump picks the dump with a number.
func AtDump(n int) At { return At(strconv.Itoa(n)) }

var clockTime = regexp.MustCompile(`^(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$`)

// time needs a unit or a colon, since a bare number is a dump's.
func (at At) time() (time.Duration, bool) {
	if _, err := strconv.ParseFloat(string(at), 64); err == nil {
		return 0, false
	}
	moment, err := units.ParseTime(clockTime.ReplaceAllString(string(at), "0${1}h${2}m${3}s"))
	return moment, err == nil && moment >= 0
}

// moment returns the time that At gives, by itself or as that of the first mark or
// span with a name.
func (q Query) moment() (time.Duration, bool) {
	name, isMark := strings.CutPrefix(string(q.At), markPrefix)
	if !isMark {
		return q.At.time()
	}
	for _, event := range q.Events {
		if isNamedMoment(event) && event.Name == name {
			return event.Time, true
		}
	}
	return 0, false
}

func isNamedMoment(event model.Event) bool {
	return event.Kind == model.EventMark || event.Kind == model.EventSpan
}

func (q Query) checkAt() error {
	if n, err := strconv.Atoi(string(q.At)); err == nil && n >= len(q.Dumps) {
		return fmt.Errorf("there is no dump %d: the recording has %d, counted from 0; `--table dumps` lists them", n, len(q.Dumps))
	}
	moment, found := q.moment()
	name, isMark := strings.CutPrefix(string(q.At), markPrefix)
	switch {
	case isMark && !found:
		var names []string
		for _, event := range q.Events {
			if isNamedMoment(event) && len(names) < 100 && !slices.Contains(names, strconv.Quote(event.Name)) {
				names = append(names, strconv.Quote(event.Name))
			}
		}
		if len(names) == 0 {
			return errors.New("the recording has no marks; `memcensus ctl mark NAME` sets one while recording")
		}
		return fmt.Errorf("there is no mark %q, only %s; `--table events` lists them", name, listSome(names))
	case found && !isMark:
		if length := Summarize(q.Recording).Duration; moment > length+max(q.Info.DumpInterval, time.Second) {
			return fmt.Errorf("%s is past the end of the recording, at %s; use last", q.At, units.Time(length))
		}
	}
	return nil
}

// weigh says whether a dump holds a table, and how it ranks for AtPeak.
type weigh func(*model.Totals) (weight int64, holds bool)

// asExplained is the weight in the tables for which AtPeak is the dump that the answer explains.
const asExplained = math.MinInt64

func withProcesses(t *model.Totals) (int64, bool) { return asExplained, hasProcesses(t) }
func withMaps(t *model.Totals) (int64, bool)      { return asExplained, t.HasMaps }
func withNodes(t *model.Totals) (int64, bool)     { return asExplained, t.HasNodes }
func withStacks(t *model.Totals) (int64, bool)    { return t.LiveHeap.Get() }

// pick returns the numbers of the dumps that At names.
func (q Query) pick(weigh weigh) []int {
	if n, err := strconv.Atoi(string(q.At)); err == nil {
		if n >= len(q.Dumps) {
			return nil
		}
		return []int{n}
	}
	var holding []int
	peak, heaviest := 0, int64(0)
	for n := range q.Dumps {
		weight, holds := weigh(&q.Dumps[n])
		if !holds {
			continue
		}
		if len(holding) == 0 || weight > heaviest || weight == heaviest && q.Dumps[n].Detail > q.Dumps[peak].Detail {
			peak, heaviest = n, weight
		}
		holding = append(holding, n)
	}
	switch moment, isMoment := q.moment(); {
	case len(holding) == 0 || q.At == AtAll:
		return holding
	case isMoment:
		return []int{slices.MinFunc(holding, func(a, b int) int {
			return cmp.Compare((q.Dumps[a].Time - moment).Abs(), (q.Dumps[b].Time - moment).Abs())
		})}
	case q.At == AtFirst:
		return holding[:1]
	case q.At == AtLast:
		return holding[len(holding)-1:]
	case heaviest == asExplained:
		return []int{q.peakAmong(func(t *model.Totals) bool {
			_, holds := weigh(t)
			return holds
		})}
	}
	return []int{peak}
}

// Dump returns the number of the first dump that At picks among those with processes. It is
// for the ends of a period, so for AtPeak it is the largest, whole or not.
func (q Query) Dump() (int, bool) {
	if q.At == AtPeak {
		return q.largest(hasProcesses)
	}
	if picked := q.pick(withProcesses); len(picked) > 0 {
		return picked[0], true
	}
	return 0, false
}
