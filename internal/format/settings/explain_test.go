package settings

import (
	"strings"
	"testing"
)

func TestTheFixFollowsFromTheLineAndTheKeysType(t *testing.T) {
	type config struct {
		Host    string            `toml:"host"`
		All     bool              `toml:"all"`
		Size    Size              `toml:"size"`
		Labels  map[string]string `toml:"labels"`
		Targets []struct {
			Each bool `toml:"each"`
		} `toml:"target"`
	}
	for text, want := range map[string]string{
		"all = 1":                    `:1: 1 is not a switch's value`,
		"[[target]]\r\neach = 'on'":  `:2: 'on' is not a switch's value`,
		"host = true":                `:1: the value needs quotes: host = "true"`,
		"host = yes":                 `:1: the value needs quotes: host = "yes"`,
		"[labels]\nall = 1":          `:2: the value needs quotes: all = "1"`,
		"labels = {zone = a}":        `:1: each value in braces needs quotes`,
		"size = 'some'":              `:1: "some" is not a size`,
		"[target]\n[target]":         `:2: [target] must have two brackets`,
		"[labels]\n[labels]":         `:2: table labels already exists`,
		"all = true\nall = false":    `:2: key all is already defined`,
		"size = 1\nsize = 2":         `:2: key size is already defined`,
		"host = 'a' # b\rall = true": `:1: a line ends in a bare carriage return`,
	} {
		file, err := Read("a.toml", strings.NewReader(text))
		if err == nil {
			err = file.Decode(new(config))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
