package budget

import (
	"fmt"
	"sort"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// spikeWatch holds what a meter needs of the dumps to weigh what lay between them.
type spikeWatch struct {
	// spiked has the matching processes that have a spike, and highest their largest share in a dump.
	spiked  map[model.ProcessID]bool
	highest map[model.ProcessID]int64
	// hasPath says, of each name that a dump had, whether such a process ever had the budget's path.
	hasPath map[string]bool
}

// sighting is one process in one dump.
type sighting struct {
	proc    model.ProcessID
	share   int64
	hasPath bool
	// unseen is how far its RSS had been higher since the dump before.
	unseen int64
}

func (m *meter) watchSpikes() {
	m.spikeWatch = spikeWatch{
		spiked: map[model.ProcessID]bool{}, highest: map[model.ProcessID]int64{}, hasPath: map[string]bool{},
	}
	for _, spike := range m.recording.Spikes {
		m.spiked[spike.Proc] = spike.Proc != 0 && m.matches(spike.Proc)
	}
}

func (m *meter) sight(r *reading, process *model.ProcessSample, share int64, found covered) {
	s := sighting{proc: process.Proc, share: share, hasPath: found.bytes.IsKnown()}
	// A recording of version 0.1 has no spikes. Its peaks of RSS include files, and in a first dump all of the past.
	if info := &m.recording.Info; !info.HasSpikes && info.PollInterval > 0 && r.dump > 0 && s.hasPath {
		s.unseen = process.PeakRSS.OrZero() - process.RSS.OrZero()
	}
	if s.unseen > 0 || m.spiked[s.proc] {
		r.sightings = append(r.sightings, s)
	}
}

func (m *meter) enterSightings(r reading) {
	for _, s := range r.sightings {
		proc := m.recording.Proc(s.proc)
		m.highest[s.proc], m.hasPath[proc.Name] = max(m.highest[s.proc], s.share), m.hasPath[proc.Name] || s.hasPath
		if s.unseen > 0 && r.bytes+s.unseen > m.unsure.ceiling {
			m.doubt(r.bytes+s.unseen, r, fmt.Sprintf("says that the RSS of %s had been %s higher; "+
				"record again with this version", proc.Label(), units.Bytes(s.unseen)))
		}
	}
}

// weighSpikes raises a series to the spikes that are certain, and notes a doubt for those that are possible.
func (m *meter) weighSpikes(s *series) {
	inDumps, known := s.highestInDumps(), m.raiseToSpikes(s)
	total := max(explain.Summarize(m.recording).Peak.OrZero(), explain.HighestPossible(m.recording).Bytes)
	suspect := func(ceiling int64, spike model.Spike, prefix string) {
		ceiling = min(ceiling, max(total, spike.Bytes))
		if ceiling > s.doubt.ceiling {
			s.suspect(ceiling, prefix+explain.DescribeSpike(m.recording, spike))
		}
	}
	// rises has, for each dump and each name, the most that such processes stood above their dumps before it.
	rises, together := map[int]map[string]int64{}, map[time.Duration]int64{}
	for _, spike := range m.recording.Spikes {
		if spike.Unnamed > 0 && m.Path.Text == "" {
			spike.Possible, spike.Bytes = true, spike.Unnamed
			suspect(spike.Unnamed, spike, "")
		}
		if !m.spiked[spike.Proc] {
			continue
		}
		name, rise := m.recording.Proc(spike.Proc).Name, spike.Bytes-m.highest[spike.Proc]
		switch hasPath, wasDumped := m.hasPath[name]; {
		case m.Path.Text != "" && (hasPath || !wasDumped):
			suspect(min(inDumps+rise, max(inDumps, spike.Bytes)), spike, "no dump shows the path while ")
		case m.Path.Text != "":
		case spike.Possible && m.Each:
			suspect(spike.Bytes, spike, "")
		case spike.Possible:
			possibleRise := spike.Bytes - max(m.highest[spike.Proc], known[spike.Proc])
			suspect(max(spike.Bytes, max(inDumps, s.polled.bytes)+possibleRise), spike, "")
			together[spike.Time] += spike.Bytes
			if together[spike.Time] > spike.Bytes {
				suspect(together[spike.Time], spike, "beside others, ")
			}
		case !m.Each:
			n := m.recording.DumpAfter(spike.Time)
			if rises[n] == nil {
				rises[n] = map[string]int64{}
			}
			rises[n][name] = max(rises[n][name], rise)
		}
	}
	m.doubtMixedSums(s, rises, total)
}

// raiseToSpikes raises a series to its highest certain spike, and returns the highest of each process.
func (m *meter) raiseToSpikes(s *series) map[model.ProcessID]int64 {
	known, sums, largest := map[model.ProcessID]int64{}, map[time.Duration]int64{}, map[time.Duration]model.Spike{}
	var top model.Spike
	var bytes int64
	for _, spike := range m.recording.Spikes {
		if m.Path.Text != "" || spike.Possible {
			continue
		}
		own := spike.Bytes
		if spike.Proc == 0 && m.Process.Text == "" {
			own = spike.Unnamed
		} else if !m.spiked[spike.Proc] {
			continue
		}
		known[spike.Proc] = max(known[spike.Proc], own)
		if own > largest[spike.Time].Bytes {
			largest[spike.Time] = spike
		}
		sums[spike.Time] += own
		if !m.Each {
			own, spike = sums[spike.Time], largest[spike.Time]
		}
		if own > bytes {
			top, bytes = spike, own
		}
	}
	s.raise(point{noDump, top.Time, bytes})
	if bytes > 0 && s.polled.bytes == bytes {
		s.spike = &top
	}
	return known
}

// doubtMixedSums notes a doubt where processes of several names rose between the same two dumps. The recorder
// adds up only the spikes of processes of one name, so their sum is not known.
func (m *meter) doubtMixedSums(s *series, rises map[int]map[string]int64, total int64) {
	names := map[string]bool{}
	for id, proc := range m.recording.Procs {
		if m.matched[id] {
			names[proc.Name] = true
		}
	}
	line := s.lines[0]
	for n := 0; n <= len(m.recording.Dumps) && len(names) > 1; n++ {
		if rises[n] == nil {
			continue
		}
		var ceiling int64
		next := sort.Search(len(line), func(i int) bool { return line[i].dump >= n })
		for _, p := range line[max(0, next-1):min(next+1, len(line))] {
			ceiling = max(ceiling, p.bytes)
		}
		for _, rise := range rises[n] {
			ceiling += rise
		}
		s.suspect(min(ceiling, total), fmt.Sprintf("processes of several names rose before dump %d, "+
			"perhaps together; give each name a budget of its own", n))
	}
}
