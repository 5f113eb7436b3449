// Command memcensus tells you where a program's memory went.
package main

import (
	"os"

	"github.com/memcensus/memcensus/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
