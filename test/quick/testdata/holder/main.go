// Holder keeps known amounts of memory. For each line "heap MIB" or "shared MIB" of its input it
// takes and touches so much more, and then prints its pid. It ends with its input.
package main

import (
	"fmt"
	"log"
	"os"
	"syscall"
)

var held [][]byte

func main() {
	for {
		var kind string
		var mebibytes int
		if _, err := fmt.Scan(&kind, &mebibytes); err != nil {
			return
		}
		block := take(kind, mebibytes<<20)
		for i := 0; i < len(block); i += os.Getpagesize() {
			block[i] = 1
		}
		held = append(held, block)
		fmt.Println(os.Getpid())
	}
}

func take(kind string, size int) []byte {
	if kind == "heap" {
		return make([]byte, size)
	}
	block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)
	if err != nil {
		log.Fatal(err)
	}
	return block
}
