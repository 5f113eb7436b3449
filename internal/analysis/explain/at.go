package explain

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// At is a moment of a recording, as --at takes it: "peak", "first", "last", "all", a dump's
// number, a time such as "12.5s", or "mark:NAME".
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
	n, isNumber := at.Number()
	if isNumber && n >= 0 || isTime || slices.Contains([]At{AtPeak, AtFirst, AtLast, AtAll}, at) {
		return at, nil
	}
	if strings.HasPrefix(text, markPrefix) {
		return At(text), nil
	}
	return "", fmt.Errorf(
		"%q picks no dump; use peak, first, last, all, a dump's number, a time such as 12.5s, or mark:NAME", text)
}

// AtDump picks the dump with a number.
func AtDump(n int) At { return At(strconv.Itoa(n)) }

// Number returns the number of the dump, if the moment is given as one.
func (at At) Number() (int, bool) {
	n, err := strconv.Atoi(string(at))
	return n, err == nil
}

var clockTime = regexp.MustCompile(`^(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$`)

// time parses the moment as a time. That needs a unit or a colon, since a bare number is a dump's.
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
	const mostMarksCounted = 100
	if n, isNumber := q.At.Number(); isNumber && n >= len(q.Dumps) {
		return fmt.Errorf("there is no dump %d: the recording has %d, counted from 0; `--table dumps` lists them",
			n, len(q.Dumps))
	}
	moment, found := q.moment()
	name, isMark := strings.CutPrefix(string(q.At), markPrefix)
	switch {
	case isMark && !found:
		var names []string
		for _, event := range q.Events {
			if !isNamedMoment(event) || len(names) == mostMarksCounted {
				continue
			}
			if quoted := strconv.Quote(event.Name); !slices.Contains(names, quoted) {
				names = append(names, quoted)
			}
		}
		if len(names) == 0 {
			return errors.New("the recording has no marks; `memcensus ctl mark NAME` sets one while recording")
		}
		return fmt.Errorf("there is no mark %q, only %s; `--table events` lists them", name, ListSome(names))
	case found && !isMark:
		if length := Summarize(q.Recording).Duration; moment > length+max(q.Info.DumpInterval, time.Second) {
			return fmt.Errorf("%s is past the end of the recording, at %s; use last", q.At, units.Time(length))
		}
	}
	return nil
}

// ListSome joins the first few of some names, and counts the rest.
func ListSome(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
}
