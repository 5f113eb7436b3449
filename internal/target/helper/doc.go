// Package helper runs short tasks in a process of their own, which outlives a recorder that
// is killed and runs on beside one that is suspended. They undo what would harm a target
// if it were left half done.
package helper
