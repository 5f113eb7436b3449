// Package firefox asks a running Firefox for its memory report.
//
// Firefox's parent process answers a real-time signal by writing one file, for all
// its processes, into its temporary directory. The same signal kills nearly any
// other process, Firefox's own fork server included, so the parent is verified
// before each one. docs/firefox.md describes the result.
package firefox
