package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// parsedValue is a flag whose text a function turns into a T.
type parsedValue[T any] struct {
	into        *T
	parse       func(string) (T, error)
	text        string
	placeholder string
}

func (v *parsedValue[T]) String() string { return v.text }
func (v *parsedValue[T]) Type() string   { return v.placeholder }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.into, err = v.parse(text)
	return err
}

// flagSpec describes a flag for addFlag.
type flagSpec struct {
	name, placeholder, initial, usage string
	// choices are what the shell completes.
	choices []string
}

// addFlag adds a flag that is checked as it is parsed.
func addFlag[T any](command *cobra.Command, into *T, parse func(string) (T, error), spec flagSpec) {
	value := &parsedValue[T]{into: into, parse: parse, placeholder: spec.placeholder}
	if spec.initial != "" {
		if err := value.Set(spec.initial); err != nil {
			panic(err)
		}
	}
	command.Flags().SortFlags = false
	command.Flags().Var(value, spec.name, spec.usage)
	_ = command.RegisterFlagCompletionFunc(spec.name, completeValue(spec.placeholder, spec.choices))
}

// addTimeFlag adds a flag for a length of time, with *into as its default.
func addTimeFlag(command *cobra.Command, into *time.Duration, name, usage string) {
	spec := flagSpec{name: name, placeholder: "TIME", usage: usage}
	if *into != 0 {
		spec.initial = into.String()
	}
	addFlag(command, into, func(text string) (time.Duration, error) {
		d, err := units.ParseTime(text)
		if err == nil && d < time.Millisecond {
			err = errors.New("the shortest time is 1ms")
		}
		return d, err
	}, spec)
}

func parsePositive(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number from 1 up", text)
	}
	return int(n), nil
}

var detailNames = []string{model.Background.String(), model.Light.String(), model.Detailed.String()}

func addDetailFlag(command *cobra.Command, into *model.Detail, usage string) {
	addFlag(command, into, func(text string) (model.Detail, error) {
		detail, ok := model.ParseDetail(strings.ToLower(text))
		if !ok {
			return 0, fmt.Errorf("%q is no level of detail; use %s", text, alternatives(detailNames))
		}
		return detail, nil
	}, flagSpec{"detail", "LEVEL", model.Detailed.String(), usage + ": " + alternatives(detailNames), detailNames})
}

// oneOf returns a parser that takes the given words.
func oneOf(what string, words []string) func(string) (string, error) {
	return func(text string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(text, word) {
				return word, nil
			}
		}
		return "", fmt.Errorf("%q is no %s; use %s", text, what, alternatives(words))
	}
}

// alternatives returns "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
