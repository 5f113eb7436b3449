package debuginfo

import (
	"slices"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// The opcodes of a line program that change an address, a file or a line.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	extendedEndSequence = 1
	extendedSetAddress  = 2
)

const rowBytes = 32 // with the slack of a growing slice

// lineProgram holds the parameters of the bytecode that a line table is stored as.
type lineProgram struct {
	instructionSize uint64
	lineBase        int8
	lineRange       byte
	firstSpecial    byte
	operandCounts   []byte // of the opcodes from 1 up to firstSpecial
}

func readLineProgram(c *elffile.Cursor, version int) lineProgram {
	p := lineProgram{instructionSize: uint64(c.Byte())}
	if version >= 4 {
		c.Skip(1) // operations per instruction
	}
	c.Skip(1) // whether rows start as statements
	p.lineBase, p.lineRange, p.firstSpecial = int8(c.Byte()), c.Byte(), c.Byte()
	if p.lineRange == 0 || p.firstSpecial == 0 {
		c.Fail()
		return p
	}
	p.operandCounts = slices.Clone(c.Bytes(int(p.firstSpecial) - 1))
	return p
}

// run adds the program's sequences of rows to the table.
func (p lineProgram) run(c *elffile.Cursor, table *lineTable) {
	initial := row{position: position{file: 1, line: 1}}
	state := initial
	var rows []row
	emit := func() {
		// Of the rows at one address, the last describes the instruction.
		if last := len(rows) - 1; last >= 0 && rows[last].address == state.address {
			rows[last] = state
		} else if table.unit.data.afford(c, rowBytes) {
			rows = append(rows, state)
		}
	}
	for c.More() {
		switch op := c.Byte(); {
		case op >= p.firstSpecial:
			state.address += p.addressStep(op)
			state.line += uint32(p.lineBase) + uint32((op-p.firstSpecial)%p.lineRange)
			emit()
		case op == opCopy:
			emit()
		case op != opExtended:
			p.apply(c, op, &state)
		case applyExtended(c, &state):
			if len(rows) > 0 && isLive(rows[0].address, state.address) && table.unit.data.afford(c, recordBytes) {
				table.sequences.Add(rows[0].address, state.address, rows)
			}
			state, rows = initial, nil
		}
	}
}

func (p lineProgram) addressStep(special byte) uint64 {
	return uint64((special-p.firstSpecial)/p.lineRange) * p.instructionSize
}

// apply executes a standard opcode that emits no row.
func (p lineProgram) apply(c *elffile.Cursor, op byte, state *row) {
	switch op {
	case opAdvancePC:
		state.address += c.ULEB() * p.instructionSize
	case opConstAddPC:
		state.address += p.addressStep(255)
	case opFixedAdvancePC:
		state.address += c.Uint(2)
	case opAdvanceLine:
		state.line += uint32(c.SLEB())
	case opSetFile:
		state.file = uint32(c.ULEB())
	default:
		for range p.operandCounts[op-1] {
			c.ULEB()
		}
	}
}

// applyExtended executes an extended opcode, and reports whether it ends a sequence.
func applyExtended(c *elffile.Cursor, state *row) bool {
	length := c.ULEB()
	if length == 0 {
		return false
	}
	op, operandSize := c.Byte(), length-1
	if op == extendedSetAddress && operandSize <= 8 {
		state.address = c.Uint(int(operandSize))
	} else {
		c.Skip(operandSize)
	}
	return op == extendedEndSequence
}
