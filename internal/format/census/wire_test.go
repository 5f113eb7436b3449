package census

import (
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
)

func TestTablesReadAsTheGeneratedCodeReadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got censuspb.Table
	for range 200 {
		table := &censuspb.Table{Kind: random.Uint32N(3), Proc: random.Uint32(), Slot: random.Uint32N(2), Width: random.Uint32N(64)}
		for range random.IntN(20) {
			table.Runs = append(table.Runs, random.Uint32()>>random.IntN(32))
			table.Cells = append(table.Cells, int64(random.Uint64())>>random.IntN(64))
		}
		message, _ := proto.Marshal(table)
		// Another writer may leave numbers unpacked, and a later one may add fields.
		message = protowire.AppendVarint(protowire.AppendTag(message, tableCells, protowire.VarintType), random.Uint64())
		message = protowire.AppendString(protowire.AppendTag(message, 99, protowire.BytesType), "later")
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(message, table); err != nil {
			t.Fatal(err)
		}
		if err := decodeTable(message, &got); err != nil || !proto.Equal(&got, table) {
			t.Fatalf("got %v, %v; want %v", &got, err, table)
		}
		if allocations := testing.AllocsPerRun(1, func() { _ = decodeTable(message, &got) }); allocations > 0 {
			t.Fatalf("reading a table again took %v allocations", allocations)
		}
		if decodeTable(message[:len(message)-1], &got) == nil {
			t.Fatal("a cut table was read")
		}
	}
}
