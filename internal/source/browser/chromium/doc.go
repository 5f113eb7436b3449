// Package chromium asks a running Chromium or Electron what its allocators hold,
// through the DevTools protocol. docs/chromium.md describes it for users.
//
// A browser hands over its memory dumps only in a trace, and a trace only when it
// ends. So each dump is a trace of its own, and between two none is running.
package chromium

// Name is the word for this source in a model.Problem.
const Name = "chromium"
