package screen

import "github.com/memcensus/memcensus/internal/model"

func hasPage(*model.Totals) bool { return false }

func (q question) frames(moment) (any, error) { return &Sheet{}, nil }
