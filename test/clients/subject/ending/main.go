// Ending reports 60 MiB of orders. At a line of input it stops its client and grows a
// little, as a program does that winds down. It ends with its input.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"runtime"

	memcensus "github.com/memcensus/memcensus/sdk"
)

func main() {
	const size = 60 << 20
	held := [][]byte{bytes.Repeat([]byte{1}, size)}
	memcensus.Register("orders", func(_ context.Context, r *memcensus.Report) error {
		r.Heap("orders/receipts", size)
		return nil
	})
	if err := memcensus.Start("checkout"); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		memcensus.Stop()
		held = append(held, bytes.Repeat([]byte{2}, 5<<20))
		fmt.Println("ready")
	}
	runtime.KeepAlive(held)
}
