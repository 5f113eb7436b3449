package unwind

import "github.com/memcensus/memcensus/internal/symbol/elffile"

// The call frame instructions of DWARF 5, section 7.24. The last three carry an operand in their low bits.
const (
	opNop                   = 0x00
	opAdvance1              = 0x02
	opAdvance2              = 0x03
	opAdvance4              = 0x04
	opOffsetExtended        = 0x05
	opRestoreExtended       = 0x06
	opUndefined             = 0x07
	opSameValue             = 0x08
	opRegister              = 0x09
	opRemember              = 0x0a
	opRecall                = 0x0b
	opDefine                = 0x0c
	opDefineRegister        = 0x0d
	opDefineOffset          = 0x0e
	opDefineExpression      = 0x0f
	opExpression            = 0x10
	opOffsetSigned          = 0x11
	opValueExpression       = 0x16
	opToggleReturnSignature = 0x2d
	opArgumentsSize         = 0x2e
	opAdvance               = 0x40
	opOffset                = 0x80
	opRestore               = 0xc0

	noRegister = ^uint64(0)
)

type ruleKind int

const (
	unchanged ruleKind = iota
	saved              // at an offset from the caller's stack pointer
	undefined
	unsupported
)

type rule struct {
	kind   ruleKind
	offset int64
}

// rules say how to get the caller's registers. Its stack pointer is the register base, plus offset.
type rules struct {
	base                        uint64
	offset                      int64
	returnAddress, framePointer rule
}

// machine runs a function's call frame instructions, up to the code at target.
type machine struct {
	rules
	initial                       rules
	remembered                    []rules
	at, target                    uint64
	codeUnit                      uint64
	dataUnit                      int64
	returnRegister, frameRegister uint64
}

// ruleOf returns where the rule for a register is kept. That is a throwaway if a walk does not need it.
func (m *machine) ruleOf(in *rules, register uint64) *rule {
	switch register {
	case m.returnRegister:
		return &in.returnAddress
	case m.frameRegister:
		return &in.framePointer
	}
	return new(rule)
}

func (m *machine) set(register uint64, r rule) { *m.ruleOf(&m.rules, register) = r }
func (m *machine) reset(register uint64)       { m.set(register, *m.ruleOf(&m.initial, register)) }

func (m *machine) run(c *elffile.Cursor) {
	for c.More() && m.at <= m.target {
		op, operand := c.Byte(), uint64(0)
		if op >= opAdvance {
			op, operand = op&opRestore, uint64(op&^opRestore)
		}
		switch op {
		case opNop, opToggleReturnSignature:
		case opArgumentsSize:
			c.ULEB()
		case opAdvance:
			m.at += operand * m.codeUnit
		case opAdvance1, opAdvance2, opAdvance4:
			m.at += c.Uint(1<<(op-opAdvance1)) * m.codeUnit
		case opOffset:
			m.set(operand, rule{saved, int64(c.ULEB()) * m.dataUnit})
		case opOffsetExtended:
			m.set(c.ULEB(), rule{saved, int64(c.ULEB()) * m.dataUnit})
		case opOffsetSigned:
			m.set(c.ULEB(), rule{saved, c.SLEB() * m.dataUnit})
		case opRestore:
			m.reset(operand)
		case opRestoreExtended:
			m.reset(c.ULEB())
		case opUndefined:
			m.set(c.ULEB(), rule{kind: undefined})
		case opSameValue:
			m.set(c.ULEB(), rule{kind: unchanged})
		case opRegister:
			m.set(c.ULEB(), rule{kind: unsupported})
			c.ULEB()
		case opExpression, opValueExpression:
			m.set(c.ULEB(), rule{kind: unsupported})
			c.Skip(c.ULEB())
		case opDefine:
			m.base, m.offset = c.ULEB(), int64(c.ULEB())
		case opDefineRegister:
			m.base = c.ULEB()
		case opDefineOffset:
			m.offset = int64(c.ULEB())
		case opDefineExpression:
			m.base = noRegister
			c.Skip(c.ULEB())
		case opRemember:
			m.remembered = append(m.remembered, m.rules)
		case opRecall:
			if last := len(m.remembered) - 1; last >= 0 {
				m.rules, m.remembered = m.remembered[last], m.remembered[:last]
			}
		default:
			c.Fail()
		}
	}
}
