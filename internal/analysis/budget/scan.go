package budget

import (
	"runtime"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	// mostScanners bounds the memory that is taken, since each holds a dump or two.
	mostScanners = 4
	// shortestStretch makes handing out work cheap beside doing it.
	shortestStretch = 32
)

// stretch is a run of dumps, with a reading of each for each meter.
type stretch struct {
	first, end int
	readings   [][]reading
	err        error
	done       chan struct{}
}

// readDumps enters a reading of every dump into the meters. Stretches are read in parallel, and entered in order.
func readDumps(recording *model.Recording, meters []*meter) error {
	if len(meters) == 0 {
		return nil
	}
	scanners := min(runtime.GOMAXPROCS(0), mostScanners)
	work, inTurn, stop := make(chan *stretch), make(chan *stretch, 2*scanners), make(chan struct{})
	var group sync.WaitGroup
	defer group.Wait()
	defer close(stop)
	group.Go(func() {
		defer close(work)
		defer close(inTurn)
		for first := 0; first < len(recording.Dumps); {
			s := &stretch{first: first, end: endOfStretch(recording, first), done: make(chan struct{})}
			select {
			case inTurn <- s:
				work <- s
			case <-stop:
				return
			}
			first = s.end
		}
	})
	for range scanners {
		group.Go(func() {
			reader := newReader(recording, meters)
			for s := range work {
				s.err = reader.read(s)
				close(s.done)
			}
		})
	}
	for s := range inTurn {
		<-s.done
		if s.err != nil {
			return s.err
		}
		for _, readings := range s.readings {
			for i := range readings {
				meters[i].enter(readings[i])
			}
		}
	}
	return nil
}

// endOfStretch returns where a stretch ends: at a dump that can be loaded without decoding earlier ones.
func endOfStretch(recording *model.Recording, first int) int {
	end := min(first+shortestStretch, len(recording.Dumps))
	for recording.Detour != nil && end < len(recording.Dumps) && recording.Detour(end) > 0 {
		end++
	}
	return end
}

// reader takes the readings of one goroutine.
type reader struct {
	recording *model.Recording
	meters    []*meter
	scan      model.Scanner
	folder    *ledger.Folder
}

func newReader(recording *model.Recording, meters []*meter) *reader {
	wanted := make([]func(string) bool, len(meters))
	for i, m := range meters {
		wanted[i] = m.covers
	}
	return &reader{recording, meters, recording.Scanner(), ledger.NewFolder(wanted)}
}

func (r *reader) read(s *stretch) error {
	for n := s.first; n < s.end; n++ {
		if r.recording.Dumps[n].Processes == 0 {
			continue
		}
		glance, err := r.scan(n)
		if err != nil {
			return err
		}
		if glance.Partial {
			glance.Dump = withoutUnmapped(glance.Dump)
		}
		s.readings = append(s.readings, r.take(n, r.folder.Fold(glance)))
	}
	return nil
}

func (r *reader) take(n int, folded *ledger.Folded) []reading {
	dump := folded.Dump
	readings := make([]reading, len(r.meters))
	for set := range readings {
		readings[set] = reading{dump: n, time: dump.Time, detail: dump.Detail, isPartial: dump.Partial}
	}
	for i := range dump.Processes {
		process, share := &dump.Processes[i], &folded.Footprint.Shares[i]
		var part ledger.Part
		hasPart := false
		for set, m := range r.meters {
			if process.Gone || !m.matches(process.Proc) {
				continue
			}
			found := covered{bytes: share.Bytes()}
			if m.Path.Text != "" {
				if !hasPart {
					part, hasPart = folded.Part(i), true
				}
				found = m.find(&part, set, dump.Detail)
			}
			m.note(&readings[set], process, share, found)
		}
	}
	return readings
}

// withoutUnmapped leaves the processes of a partial dump only the shared pages that they
// map. The rest of an object would be divided among too few.
func withoutUnmapped(dump *model.Dump) *model.Dump {
	out := *dump
	out.Objects = slices.Clone(dump.Objects)
	for i := range out.Objects {
		object := &out.Objects[i]
		object.Size, object.Counted = model.Amount{}, object.Counted && object.Kind != model.Hugetlb
	}
	return &out
}
