package main

import (
	"math/rand/v2"
	"os"
	"time"
)

var length, _ = time.ParseDuration(os.Args[1] + "s")

// pace has requests arrive at random, as those of many clients do.
func pace(length time.Duration, perSecond float64, handle func(n int)) {
	start := time.Now()
	for n, due := 0, start; time.Since(start) < length; n++ {
		handle(n)
		due = due.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		time.Sleep(time.Until(due))
	}
}
