package client

import (
	"reflect"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/source"
)

func TestBlocksBelongToTheLatestNode(t *testing.T) {
	o := decode(answerOf("node a;blocks 4096 32 -64;blocks 16;node b;blocks 4096 0", "node c;blocks 8;node a size=-1", "node d;blocks -16"))
	want := []source.NamedBlocks{
		{Path: "a", Addresses: []uint64{4096, 4128, 4064, 16}},
		{Path: "b", Addresses: []uint64{4096, 4096}},
		{Path: "d", Addresses: []uint64{1<<64 - 16}},
	}
	if !reflect.DeepEqual(o.blocks, want) {
		t.Errorf("got %v, want %v", o.blocks, want)
	}
}

func TestBadBlocksCostOnlyTheirProvider(t *testing.T) {
	const perLine = 4000
	line := ";blocks" + strings.Repeat(" 8", perLine)
	for want, records := range map[string]string{
		"before any node":          "blocks 4096",
		"lacks a field":            "node a;blocks",
		`"0x10" where`:             "node a;blocks 4096 0x10",
		"more than 8000000 blocks": "node a" + strings.Repeat(line, maxNamedBlocks/perLine),
	} {
		o := decode(answerOf("node good;blocks 16", records))
		if o.err != nil || len(o.blocks) != 1 || !o.mentions(`"p1" was refused`) || !o.mentions(want) {
			t.Errorf("%s: got %d lists of blocks, %v and the error %v", want, len(o.blocks), o.Problems, o.err)
		}
	}
}
