package symbol

import (
	"bytes"
	"io"

	"github.com/ulikunitz/xz/lzma"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	maxMiniDebugBytes = 64 << 20
	xzDictionaryBytes = 8 << 20 // that of xz's default level
	xzMagic           = "\xfd7zXZ\x00"
	xzHeaderBytes     = 12
)

// readMiniDebugInfo returns the small ELF file of local symbols that Fedora, Red
// Hat and Android put into stripped binaries, or nil.
func readMiniDebugInfo(file *elffile.File) *elffile.File {
	section := file.Section(".gnu_debugdata")
	if section == nil || section.Size() > maxMiniDebugBytes {
		return nil
	}
	packed, err := io.ReadAll(section.Reader())
	if err != nil {
		return nil
	}
	mini, _ := elffile.New(bytes.NewReader(unpackXZ(packed, file.Memory)), file.Memory)
	return mini
}

// unpackXZ returns what it can unpack. It steps through the blocks itself,
// because xz.Reader allocates any dictionary that a block asks for, up to 4 GiB.
func unpackXZ(packed []byte, memory *elffile.Budget) []byte {
	if len(packed) < xzHeaderBytes || !bytes.HasPrefix(packed, []byte(xzMagic)) {
		return nil
	}
	checksumBytes := 0
	if kind := int(packed[7] & 0xf); kind > 0 {
		checksumBytes = 4 << ((kind - 1) / 3)
	}
	var unpacked bytes.Buffer
	// A block opens with the size of its header; a zero there ends the blocks.
	for offset := xzHeaderBytes; offset < len(packed) && packed[offset] != 0; {
		block := bytes.NewReader(packed[min(offset+4*(int(packed[offset])+1), len(packed)):])
		if !memory.Spend(xzDictionaryBytes) {
			break
		}
		stream, err := lzma.Reader2Config{DictCap: xzDictionaryBytes}.NewReader2(block)
		if err != nil {
			break
		}
		size, err := unpacked.ReadFrom(io.LimitReader(stream, int64(maxMiniDebugBytes-unpacked.Len())))
		if err != nil || size == 0 || !memory.Spend(2*size) {
			break
		}
		offset = (len(packed)-block.Len()+3)&^3 + checksumBytes
	}
	return unpacked.Bytes()
}
