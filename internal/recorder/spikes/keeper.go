// Package spikes keeps, of all that polls learn between two dumps, the highs that neither dump shows.
package spikes

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Poll is what one poll has learnt of the time since the one before.
type Poll struct {
	From, Time time.Duration
	Footprint  int64
	Shares     []source.Share
	// IsGap is true if that time was too long to assume that nothing happened in it.
	IsGap bool
	// Overdue is the time since the last look, if that was well over a poll period.
	Overdue time.Duration
}

// Faulted returns the bytes that page faults brought in.
func (p *Poll) Faulted() (bytes int64) {
	for i := range p.Shares {
		bytes += p.Shares[i].Faulted
	}
	return bytes
}

// bequeathed returns the shared memory that is both in the footprint and in the shares of processes that have ended.
func (p *Poll) bequeathed() int64 {
	var ofEnded int64
	unowned := p.Footprint
	for i := range p.Shares {
		ofEnded, unowned = ofEnded+p.Shares[i].Shared, unowned-p.Shares[i].Now
	}
	return max(0, min(ofEnded, unowned))
}

// between returns a moment before the poll that no other share has.
func (p *Poll) between(share int) time.Duration { return (p.From+p.Time)/2 - time.Duration(share) }

// Keeper collects the spikes of one program from its polls. Its zero value is ready for use.
type Keeper struct {
	// highs has the highest of each series since the last dump.
	highs map[series]model.Spike
	// groups has, for processes that a budget may add up, their shares when the sum was highest.
	groups map[processGroup]*snapshot
	// dumped has the shares in the last dump, and under 0 the highest footprint of that dump and the polls since.
	dumped map[model.ProcessID]int64
	// ended has the shares that ended in the last poll.
	ended []source.Share
}

type series struct {
	proc              model.ProcessID
	possible, unnamed bool
}

// processGroup is the processes of one name, and of one type unless that is empty.
type processGroup struct {
	name, kind string
	possible   bool
}

type snapshot struct {
	sum    int64
	spikes []model.Spike
}

const (
	// leastUnnamed is the size from which a process that was never seen can matter to a budget.
	leastUnnamed = 1 << 20
	// leastDoubt is what a few small commands add to the footprint if they happen to overlap.
	leastDoubt = 1 << 20
	// fastestGrowth is about how many bytes one core can fault in within a second.
	fastestGrowth = 2 << 30
)

// Note takes a spike that was found in some other way.
func (k *Keeper) Note(spike model.Spike) {
	if k.highs == nil {
		k.highs = map[series]model.Spike{}
	}
	if key := (series{spike.Proc, spike.Possible, false}); spike.Bytes > k.highs[key].Bytes {
		k.highs[key] = spike
	}
	if key := (series{unnamed: true}); spike.Unnamed > max(leastUnnamed, k.highs[key].Unnamed) {
		k.highs[key] = spike
	}
}

// Add takes a poll.
func (k *Keeper) Add(poll Poll) {
	if k.dumped == nil {
		k.dumped, k.groups = map[model.ProcessID]int64{}, map[processGroup]*snapshot{}
	}
	k.dumped[0] = max(k.dumped[0], poll.Footprint)
	k.joinEnded(&poll)
	// low is the least that was held at any moment. Each process's high stands on that.
	bequeathed := poll.bequeathed()
	low := poll.Footprint - bequeathed
	for i := range poll.Shares {
		low -= poll.Shares[i].Now - poll.Shares[i].Low
	}
	// If all were at their highest at once, that was with the old ones still there, or with the new ones.
	withOld := model.Spike{
		Time: poll.between(len(poll.Shares)), Bytes: poll.Footprint, Possible: true, Evidence: model.SeenByPoll,
	}
	withNew := withOld
	withOld.Bytes -= bequeathed
	active := map[processGroup]bool{}
	for i := range poll.Shares {
		s := &poll.Shares[i]
		high := poll.highest(s)
		if high.Bytes == s.Low {
			continue
		}
		active[processGroup{name: s.Name}], active[processGroup{name: s.Name, kind: s.Type}] = true, true
		k.noteShare(&poll, i, low, s.Proven, false)
		if high.Bytes > max(s.Before, s.Proven.Bytes) {
			k.noteShare(&poll, i, low, high, true)
		}
		withOld.Bytes += poll.amongOld(s) - s.Now
		if !s.Ended {
			withNew.Bytes += high.Bytes - s.Now
		}
		if high.Bytes > max(s.Before, s.Now) && withOld.Evidence != model.GapInPolls {
			withOld.Evidence, withNew.Evidence = high.Evidence, high.Evidence
		}
	}
	k.Note(withOld)
	k.Note(withNew)
	k.noteGroups(&poll, active)
}

// joinEnded keeps together the processes that ended together, although it took polls some time to learn of all.
func (k *Keeper) joinEnded(poll *Poll) {
	if slices.ContainsFunc(poll.Shares, func(s source.Share) bool { return s.IsLate }) {
		poll.Shares = slices.Clone(poll.Shares)
		for _, earlier := range k.ended {
			if !slices.ContainsFunc(poll.Shares, func(s source.Share) bool { return s.Proc == earlier.Proc }) {
				poll.Shares = append(poll.Shares, earlier)
			}
		}
	}
	k.ended = nil
	for _, s := range poll.Shares {
		// One round is enough, and keeps a busy build from adding up all its processes.
		if s.Ended && s.IsOld && !s.IsLate {
			s.IsLate = true
			k.ended = append(k.ended, s)
		}
	}
}

// highest returns the most that a process may have held.
func (p *Poll) highest(s *source.Share) source.Bound {
	high := source.Bound{Bytes: s.Now, Evidence: model.SeenByPoll}
	if s.Ended {
		high.Bytes = s.Before
	}
	high.Raise(s.Proven.Bytes, s.Proven.Evidence)
	high.Raise(s.Possible.Bytes, s.Possible.Evidence)
	if p.IsGap {
		high.Raise(s.Reach, model.GapInPolls)
	}
	if s.IsLost {
		high.Raise(s.Before+int64(p.Overdue.Seconds()*fastestGrowth), model.GapInPolls)
	}
	return high
}

// amongOld is highest for a process that ran beside the old ones, as any but a small command may have in a gap, and otherwise 0.
func (p *Poll) amongOld(s *source.Share) int64 {
	if bytes := p.highest(s).Bytes; s.IsOld || p.IsGap && (!s.Unnamed || bytes > leastUnnamed) {
		return bytes
	}
	return 0
}

func (k *Keeper) noteShare(poll *Poll, i int, low int64, high source.Bound, possible bool) {
	s := &poll.Shares[i]
	if high.Bytes <= s.Now {
		if !possible && !s.Ended {
			k.Note(model.Spike{Time: poll.Time, Proc: s.Proc, Bytes: s.Now - s.Lent, Evidence: model.SeenByPoll})
		}
		return
	}
	own := model.Spike{
		Time: poll.between(i), Proc: s.Proc, Bytes: high.Bytes - s.Lent, Possible: possible, Evidence: high.Evidence,
	}
	total := own
	total.Proc, total.Bytes = 0, max(0, low-s.Low)+high.Bytes
	if s.Unnamed {
		total.Unnamed = high.Bytes
	} else {
		k.Note(own)
	}
	k.Note(total)
}

func (k *Keeper) noteGroups(poll *Poll, active map[processGroup]bool) {
	members := map[processGroup][]int{}
	for i := 0; i < len(poll.Shares) && len(active) > 0; i++ {
		s := &poll.Shares[i]
		for _, t := range slices.Compact([]processGroup{{name: s.Name}, {name: s.Name, kind: s.Type}}) {
			if active[t] && !s.Unnamed {
				members[t] = append(members[t], i)
			}
		}
	}
	for t, places := range members {
		if len(places) < 2 {
			continue
		}
		k.noteGroup(t, poll, places, func(s *source.Share) int64 { return s.Now }, poll.Time, model.SeenByPoll)
		top := slices.MaxFunc(places, func(a, b int) int {
			return cmp.Compare(poll.Shares[a].Proven.Bytes-poll.Shares[a].Low, poll.Shares[b].Proven.Bytes-poll.Shares[b].Low)
		})
		k.noteGroup(t, poll, places, func(s *source.Share) int64 {
			if s == &poll.Shares[top] {
				return s.Proven.Bytes
			}
			return s.Low
		}, poll.between(top), poll.Shares[top].Proven.Evidence)
		t.possible = true
		k.noteGroup(t, poll, places, poll.amongOld, poll.between(len(poll.Shares)), poll.highest(&poll.Shares[top]).Evidence)
	}
}

func (k *Keeper) noteGroup(
	t processGroup, poll *Poll, places []int, held func(*source.Share) int64, when time.Duration, how model.Evidence,
) {
	var sum int64
	for _, i := range places {
		sum += max(0, held(&poll.Shares[i])-poll.Shares[i].Lent)
	}
	if best := k.groups[t]; best != nil && sum <= best.sum {
		return
	}
	best := &snapshot{sum: sum}
	for _, i := range places {
		s := &poll.Shares[i]
		if bytes := held(s) - s.Lent; bytes > 0 {
			best.spikes = append(best.spikes, model.Spike{
				Time: when, Proc: s.Proc, Bytes: bytes, Possible: t.possible, Evidence: how,
			})
		}
	}
	k.groups[t] = best
}

// standsOut reports whether a size is above another by more than the error of a poll.
func standsOut(bytes, other int64) bool {
	const errorPart, errorBytes = 200, 256 << 10
	return bytes > other+other/errorPart+errorBytes
}

// Take returns the spikes since the last dump that the next one, which may be nil, does not show either.
func (k *Keeper) Take(dump *model.Dump, measured *footprint.Footprint) (spikes []model.Spike) {
	before, after := k.dumped, map[model.ProcessID]int64{}
	if dump != nil {
		after[0] = measured.Total
		for i := range dump.Processes {
			after[dump.Processes[i].Proc] = measured.Shares[i].Bytes().OrZero()
		}
	}
	for key, spike := range k.highs {
		known := max(before[key.proc], after[key.proc])
		if key.possible {
			known = max(known, k.highs[series{proc: key.proc}].Bytes)
			if key.proc == 0 {
				known += leastDoubt
			}
		}
		// With no poll and no dump, even a small value is news.
		if key.unnamed || standsOut(spike.Bytes, known) || key == (series{}) && dump == nil && spike.Bytes > 2*known {
			spikes = append(spikes, spike)
		}
	}
	for t, best := range k.groups {
		var sumBefore, sumAfter, proven int64
		if other := k.groups[processGroup{name: t.name, kind: t.kind}]; t.possible && other != nil {
			proven = other.sum
		}
		for _, spike := range best.spikes {
			sumBefore, sumAfter = sumBefore+before[spike.Proc], sumAfter+after[spike.Proc]
		}
		if standsOut(best.sum, max(sumBefore, sumAfter, proven)) {
			spikes = append(spikes, best.spikes...)
		}
	}
	*k = Keeper{dumped: after, ended: k.ended, groups: map[processGroup]*snapshot{}}
	slices.SortFunc(spikes, func(a, b model.Spike) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Proc, b.Proc), cmp.Compare(b.Bytes, a.Bytes))
	})
	return slices.CompactFunc(spikes, func(a, b model.Spike) bool {
		return a.Time == b.Time && a.Proc == b.Proc && a.Possible == b.Possible
	})
}
