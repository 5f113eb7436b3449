package debuginfo

import "github.com/memcensus/memcensus/internal/symbol/elffile"

// form is the way that a value is stored.
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
)

// class says what the number of a value means.
type class uint8

const (
	classAbsent class = iota
	classNumber
	classAddress
	classAddressIndex
	classListIndex
	classText // the offset of a string in the section that was being read
	classString
	classLineString
	classStringIndex
	classSupplementString
	classUnitReference
	classReference
	classSupplementReference
)

// value is an attribute whose indirections have not been followed yet: most
// are never needed.
type value struct {
	class  class
	number uint64
}

func (v value) present() bool { return v.class != classAbsent }

func (e encoding) readValue(c *elffile.Cursor, how form) value {
	if how == formIndirect {
		how = form(c.ULEB())
	}
	switch how {
	case formAddr:
		return value{classAddress, c.Uint(e.addressSize)}
	case formAddrx, formGNUAddrIndex:
		return value{classAddressIndex, c.ULEB()}
	case formAddrx1, formAddrx2, formAddrx3, formAddrx4:
		return value{classAddressIndex, c.Uint(int(how-formAddrx1) + 1)}

	case formData1, formFlag:
		return value{classNumber, uint64(c.Byte())}
	case formData2, formData4, formData8:
		return value{classNumber, c.Uint(2 << (how - formData2))}
	case formSdata:
		return value{classNumber, uint64(c.SLEB())}
	case formUdata:
		return value{classNumber, c.ULEB()}
	case formSecOffset:
		return value{classNumber, c.Uint(e.offsetSize)}
	case formLoclistx, formRnglistx:
		return value{classListIndex, c.ULEB()}

	case formString:
		offset := c.Offset()
		for c.Byte() != 0 {
			continue
		}
		return value{classText, offset}
	case formStrp:
		return value{classString, c.Uint(e.offsetSize)}
	case formLineStrp:
		return value{classLineString, c.Uint(e.offsetSize)}
	case formStrx, formGNUStrIndex:
		return value{classStringIndex, c.ULEB()}
	case formStrx1, formStrx2, formStrx3, formStrx4:
		return value{classStringIndex, c.Uint(int(how-formStrx1) + 1)}
	case formStrpSup, formGNUStrpAlt:
		return value{classSupplementString, c.Uint(e.offsetSize)}

	case formRef1, formRef2, formRef4, formRef8:
		return value{classUnitReference, c.Uint(1 << (how - formRef1))}
	case formRefUdata:
		return value{classUnitReference, c.ULEB()}
	case formRefAddr:
		if e.version == 2 {
			return value{classReference, c.Uint(e.addressSize)}
		}
		return value{classReference, c.Uint(e.offsetSize)}
	case formGNURefAlt:
		return value{classSupplementReference, c.Uint(e.offsetSize)}
	case formRefSup4:
		return value{classSupplementReference, c.Uint(4)}
	case formRefSup8:
		return value{classSupplementReference, c.Uint(8)}
	}
	skipValue(c, how)
	return value{}
}

// skipValue moves past a value of a form that says nothing about code.
func skipValue(c *elffile.Cursor, how form) {
	switch how {
	case formFlagPresent:
	case formBlock1:
		c.Skip(c.Uint(1))
	case formBlock2:
		c.Skip(c.Uint(2))
	case formBlock4:
		c.Skip(c.Uint(4))
	case formBlock, formExprloc:
		c.Skip(c.ULEB())
	case formRefSig8:
		c.Skip(8)
	case formData16:
		c.Skip(16)
	default:
		c.Fail() // its size is unknown, so nothing after it can be read
	}
}
