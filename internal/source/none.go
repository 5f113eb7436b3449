package source

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
)

// None stands in for a source that could not be started, and that nobody asked for by name.
type None struct{}

// Name implements Source.
func (None) Name() string { return "none" }

// Collect implements Source.
func (None) Collect(context.Context, Subject, Request) Result { return Result{} }

// Forget implements Source.
func (None) Forget(model.ProcessInfo) {}

// Close implements Source.
func (None) Close() error { return nil }
