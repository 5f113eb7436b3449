package android

import (
	"strings"
	"testing"
)

// Whatever ps prints, only plain names of the app's own pass, with the main process first.
func FuzzProcessListing(f *testing.F) {
	const app = "com.example.shop"
	f.Add("USER PID PPID VSZ RSS WCHAN ADDR S NAME\nu0_a7 21 1 9 9 0 0 S com.example.shop:sync\nu0_a7 20 1 9 9 0 0 S com.example.shop\r\n")
	f.Add("u0_a8 22 1 S com.example.shopping\nu0_a7 -3 1 S com.example.shop\nu0_a7 23 1 S com.example.shop:a/b;c\n")
	f.Add(strings.Repeat("u0_a7 20 com.example.shop\n", maxProcesses+1))
	f.Fuzz(func(t *testing.T, listing string) {
		processes := processesOf(app, listing)
		if len(processes) > maxProcesses {
			t.Errorf("got %d processes", len(processes))
		}
		for i, p := range processes {
			owner, _, _ := strings.Cut(p.Name, ":")
			if p.PID <= 0 || owner != app || strings.ContainsAny(p.Name, "/;&|$`'\"\\") {
				t.Errorf("got %+v", p)
			}
			if p.Name == app && processes[0].Name != app {
				t.Errorf("the main process is at %d of %+v", i, processes)
			}
		}
	})
}
