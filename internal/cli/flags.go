package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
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

// addFlag adds a flag that is checked as it is parsed. syntax has its name, its placeholder and any
// default, as in "wait TIME=1s". choices are what the shell completes.
func addFlag[T any](c *cobra.Command, into *T, parse func(string) (T, error), syntax, usage string, choices ...string) {
	syntax, initial, hasDefault := strings.Cut(syntax, "=")
	name, placeholder, _ := strings.Cut(syntax, " ")
	value := &parsedValue[T]{into: into, parse: parse, placeholder: placeholder}
	if hasDefault {
		if err := value.Set(initial); err != nil {
			panic(err)
		}
	}
	c.Flags().SortFlags = false
	c.Flags().Var(value, name, usage)
	_ = c.RegisterFlagCompletionFunc(name, completeValue(placeholder, choices))
}

// addCheck has check called once the flags are parsed, before the command's work. Its error is one of usage.
func addCheck(command *cobra.Command, check func() error) {
	earlier := command.PreRunE
	command.PreRunE = func(command *cobra.Command, args []string) error {
		if earlier != nil {
			if err := earlier(command, args); err != nil {
				return err
			}
		}
		if err := check(); err != nil {
			return console.UsageError{Err: err}
		}
		return nil
	}
}

// fromText is the parser of a type that has UnmarshalText.
func fromText[T any, P interface {
	*T
	UnmarshalText([]byte) error
}](text string) (value T, err error) {
	err = P(&value).UnmarshalText([]byte(text))
	return value, err
}

// addTimeFlag adds a flag for a length of time, with *into as its default.
func addTimeFlag(command *cobra.Command, into *time.Duration, name, usage string) {
	syntax := name + " TIME"
	if *into != 0 {
		syntax += "=" + into.String()
	}
	addFlag(command, into, func(text string) (time.Duration, error) {
		d, err := units.ParseTime(text)
		if err == nil && d < time.Millisecond {
			err = errors.New("the shortest time is 1ms")
		}
		return d, err
	}, syntax, usage)
}

func parsePositive[T int | int32](text string) (T, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number from 1 up", text)
	}
	return T(n), nil
}

var detailNames = []string{model.Background.String(), model.Light.String(), model.Detailed.String()}

func addDetailFlag(command *cobra.Command, into *model.Detail, usage string) {
	addFlag(command, into, func(text string) (model.Detail, error) {
		name, err := oneOf[string]("level of detail", detailNames)(text)
		detail, _ := model.ParseDetail(name)
		return detail, err
	}, "detail LEVEL="+model.Detailed.String(), usage+": "+alternatives(detailNames), detailNames...)
}

// oneOf returns a parser that takes the given words, in any case. what names them in its error.
func oneOf[T ~string](what string, words []string) func(string) (T, error) {
	return func(text string) (T, error) {
		for _, word := range words {
			if strings.EqualFold(text, word) {
				return T(word), nil
			}
		}
		return "", fmt.Errorf("%q is no %s; use %s", text, what, alternatives(words))
	}
}

// addChoiceFlag adds a flag that takes one of some words. A "%s" in usage stands for their list.
func addChoiceFlag[T ~string](command *cobra.Command, into *T, what, syntax, usage string, words ...string) {
	addFlag(command, into, oneOf[T](what, words), syntax, strings.Replace(usage, "%s", alternatives(words), 1), words...)
}

// alternatives returns "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
