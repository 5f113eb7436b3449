// Witness waits for so many collections: witness COUNT
package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"
)

func main() {
	wanted, _ := strconv.Atoi(os.Args[1])
	var stats runtime.MemStats
	for start := time.Now(); int(stats.NumGC) < wanted && time.Since(start) < time.Minute; runtime.ReadMemStats(&stats) {
		time.Sleep(50 * time.Millisecond)
	}
	fmt.Println("collected:", int(stats.NumGC) >= wanted)
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Printf("%s\n", regexp.MustCompile(`Sig(Ign|Cgt).*`).FindAll(status, -1))
	os.Exit(7)
}
