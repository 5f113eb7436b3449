package table

import (
	"errors"

	"github.com/memcensus/memcensus/internal/model"
)

// OneDump loads the dump that At picks. If that lacks what is preferred, and the one
// that the nodes table shows has it, it loads that one.
func (q Query) OneDump(preferred func(*model.Dump) bool) (*model.Dump, error) {
	var first *model.Dump
	for _, n := range append(q.pick(withProcesses), q.pick(withNodes)...) {
		dump, err := q.Load(n)
		if err != nil || preferred(dump) {
			return dump, err
		}
		if first == nil {
			first = dump
		}
	}
	if first == nil {
		return nil, errors.New("the file holds no dump of any process")
	}
	return first, nil
}
