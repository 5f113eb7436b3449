package settings

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Size is a number of bytes, written as people write it. It is unknown if not given.
type Size struct{ model.Amount }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := units.ParseBytes(string(text))
	s.Amount = model.Known(size)
	return err
}

// Time is a length of time, such as "15s" or "2d".
type Time struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) (err error) {
	t.Duration, err = units.ParseTime(string(text))
	return err
}
