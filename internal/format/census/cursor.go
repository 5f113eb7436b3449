package census

import (
	"math"

	"github.com/memcensus/memcensus/internal/model"
)

// cursor moves along one row, and either writes a value into it or reads one out.
// So a single function lists a table's columns for both directions.
//
// A row that is shorter than the reader expects reads as zeros, and one that is
// longer is cut. That is how later versions add columns.
type cursor struct {
	cells  []int64
	writer *nameWriter // nil when reading
	reader *nameReader
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64
}

func (c *cursor) next() int64 {
	if len(c.cells) == 0 {
		return 0
	}
	value := c.cells[0]
	c.cells = c.cells[1:]
	return value
}

func numbers[T integer](c *cursor, values ...*T) {
	for _, value := range values {
		if c.writer != nil {
			c.cells = append(c.cells, int64(*value))
		} else {
			*value = T(c.next())
		}
	}
}

func texts[T ~string](c *cursor, values ...*T) {
	for _, value := range values {
		if c.writer != nil {
			c.cells = append(c.cells, int64(c.writer.text(string(*value))))
		} else {
			*value = T(lookUp(c.reader.strings, c.next()))
		}
	}
}

// amounts stores unknown as 0, and so every value from 0 up as one more.
func (c *cursor) amounts(values ...*model.Amount) {
	for _, value := range values {
		if c.writer != nil {
			cell, known := value.Get()
			if known && cell >= 0 && cell < math.MaxInt64 {
				cell++
			}
			c.cells = append(c.cells, cell)
		} else {
			*value = decodeAmount(c.next())
		}
	}
}

func decodeAmount(cell int64) model.Amount {
	switch {
	case cell > 0:
		return model.Known(cell - 1)
	case cell < 0:
		return model.Known(cell)
	}
	return model.Amount{}
}

// flags stores its arguments in one cell, the first as the lowest bit.
func (c *cursor) flags(values ...*bool) {
	if c.writer == nil {
		cell := c.next()
		for bit, value := range values {
			*value = cell>>bit&1 != 0
		}
		return
	}
	var cell int64
	for bit, value := range values {
		if *value {
			cell |= 1 << bit
		}
	}
	c.cells = append(c.cells, cell)
}

func (c *cursor) stack(value **model.Stack) {
	if c.writer != nil {
		c.cells = append(c.cells, int64(c.writer.stack(*value)))
		return
	}
	*value = lookUp(c.reader.stacks, c.next())
	if *value == nil {
		*value = &model.Stack{}
	}
}
