// Plain never asks for a profile, so the linker turns the profiler off.
package main

import "os"

var held = make([]byte, 16<<20)

func main() {
	for i := range held {
		held[i] = 1
	}
	_, _ = os.Stdout.WriteString("ready\n")
	_, _ = os.Stdin.Read(held[:1])
}
