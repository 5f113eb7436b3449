// Package traces tests, through the real binary, that Chromium's traces give the
// figures of the browser's own code, and that our traces read back.
package traces
