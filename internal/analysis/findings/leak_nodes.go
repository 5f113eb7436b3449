package findings

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// mostFollowedNodes bounds the paths that are followed in one process. Further ones
// count towards the nearest ancestor that is.
const mostFollowedNodes = 20_000

// nodeHistory follows the sizes that providers report. It stands in for the
// ledgers, which take too long to work out for every dump.
type nodeHistory struct {
	byPath map[string]*nodeSeries
	// all has parents before their children.
	all []*nodeSeries
	// recent is the series of each node of the last dump, which spares most look-ups.
	recent []*nodeSeries
}

type nodeSeries struct {
	series
	path   string
	parent *nodeSeries
	// What the dump being added says: its own size, and the sum of its children's.
	own, below model.Amount
}

// add takes the nodes of one dump, of which at most toCome are left.
func (h *nodeHistory) add(time float64, nodes []model.Node, toCome int) {
	if len(nodes) == 0 {
		return
	}
	for i := range nodes {
		node, size := &nodes[i], nodes[i].Size
		if node.View {
			size = model.Amount{}
		}
		if i == len(h.recent) {
			h.recent = append(h.recent, h.find(node.Path, 0))
		} else if h.recent[i].path != node.Path {
			h.recent[i] = h.find(node.Path, 0)
		}
		if s := h.recent[i]; len(s.path) == len(node.Path) {
			s.own = size
		} else {
			s.addBelow(size)
		}
	}
	for i := len(h.all) - 1; i >= 0; i-- {
		s := h.all[i]
		size := s.own.Or(s.below)
		if bytes, known := size.Get(); known && (bytes >= leastFollowed || len(s.points) > 0) {
			if len(s.points) == growth.MinPoints {
				s.points = slices.Grow(s.points, toCome) // it seems to be here to stay
			}
			s.add(time, bytes)
		}
		if s.parent != nil {
			s.parent.addBelow(size)
		}
		s.own, s.below = model.Amount{}, model.Amount{}
	}
}

func (h *nodeHistory) pointsOf(path string) []growth.Point {
	if s := h.byPath[path]; s != nil {
		return s.points
	}
	return nil
}

func (s *nodeSeries) addBelow(size model.Amount) {
	if bytes, known := size.Get(); known {
		s.below.Add(bytes)
	}
}

// find returns the series of a path, or of its nearest ancestor if there is no room.
func (h *nodeHistory) find(path string, depth int) *nodeSeries {
	const deepest = 64
	if s := h.byPath[path]; s != nil {
		return s
	}
	s := &nodeSeries{path: path}
	if at := strings.LastIndexByte(path, '/'); at > 0 && depth < deepest {
		s.parent = h.find(path[:at], depth+1)
		if len(h.all) >= mostFollowedNodes {
			return s.parent
		}
	}
	if h.byPath == nil {
		h.byPath = map[string]*nodeSeries{}
	}
	h.byPath[path], h.all = s, append(h.all, s)
	return s
}
