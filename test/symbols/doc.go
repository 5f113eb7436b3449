// Package symbols tests where names come from when a program's own file has none: debuginfod servers
// and perf maps, and the advice that is given without them.
package symbols
