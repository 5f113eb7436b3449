// Minimal is a program that does nothing until its input ends. Built with the
// tag "sdk" it is also a client. It uses so little of the standard library that
// the SDK is charged for nearly all that it brings in.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
