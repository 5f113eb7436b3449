package model

import "reflect"

// Scanner reads dumps for a caller that passes over many and needs only their sizes.
// It is quickest in time order, and is for one goroutine.
type Scanner func(n int) (Glance, error)

// Glance is a dump that may lack its profiles, departures, usage and web page. Unlike other
// values it is valid only until its Scanner is called again.
type Glance struct {
	*Dump
	// Changes compares each process with the Scanner's previous Glance.
	Changes []Change
}

// Change says how the nodes and edges of a process have changed. Its zero value promises nothing.
type Change struct {
	// Steady is true if only the sizes of nodes, the numbers of their entries and the
	// sizes of their ranges can differ. The declarations are then the same too.
	Steady bool
	// Resized then has the nodes whose size may differ, in any order and with repeats.
	Resized []Resize
}

// Resize is the position and the size of a node, so that a reader need not fetch the node.
type Resize struct {
	Node int
	Size Amount
}

// Scanner returns a new Scanner of the recording.
func (r *Recording) Scanner() Scanner {
	if r.NewScanner != nil {
		return r.NewScanner()
	}
	return func(n int) (Glance, error) {
		dump, err := r.Load(n)
		if err != nil {
			return Glance{}, err
		}
		return Glance{dump, make([]Change, len(dump.Processes))}, nil
	}
}

// rewritten does not show a Rewriter the processes whose text it has seen and left alone.
func (scan Scanner) rewritten(with Rewriter) Scanner {
	edited := map[ProcessID]bool{}
	var shown, all []ProcessSample
	var positions []int
	return func(n int) (Glance, error) {
		glance, err := scan(n)
		if err != nil {
			return Glance{}, err
		}
		shown, positions = shown[:0], positions[:0]
		for i := range glance.Processes {
			p, change := &glance.Processes[i], &glance.Changes[i]
			// What becomes of a text may depend on the other processes.
			change.Steady = change.Steady && !edited[p.Proc]
			if !change.Steady || p.Missing != "" || len(p.Problems) > 0 {
				shown, positions = append(shown, *p), append(positions, i)
			}
		}
		part := *glance.Dump
		part.Processes = shown
		out := *with.Dump(&part)
		rewritten := out.Processes
		out.Processes = glance.Processes
		if len(shown) > 0 {
			all = append(all[:0], glance.Processes...)
			out.Processes = all
		}
		clear(edited)
		for k, i := range positions {
			all[i] = rewritten[k]
			if !reflect.DeepEqual(shown[k].Nodes, rewritten[k].Nodes) {
				edited[all[i].Proc], glance.Changes[i].Steady = true, false
			}
		}
		return Glance{&out, glance.Changes}, nil
	}
}
