package text

import (
	"regexp"
	"unicode/utf8"
)

// placeSuffix matches the " (file.c:12)" after the name of a function.
var placeSuffix = regexp.MustCompile(` \([^()]+:\d+\)$`)

// abridgements drop the parts of a function's name, the least telling first. Each is applied until it no longer matches.
var abridgements = []struct {
	pattern *regexp.Regexp
	becomes string
}{
	// The arguments of a generic type, in square or angle brackets.
	{regexp.MustCompile(`(\w)\[(?:[^\[\]]|\[\d*\])+\]`), "$1"},
	{regexp.MustCompile(`(\w)<[^<>]*>`), "$1"},
	// The trait in "<Type as Trait>::method".
	{regexp.MustCompile(`^<([^<>]+) as [^<>]+>::`), "$1::"},
	// The folders of an import path.
	{regexp.MustCompile(`^…?/?[\w.~-]+/`), "…/"},
	// The outer packages, while a type and its method are left.
	{regexp.MustCompile(`^…?\w+(?:::|\.)((?:\w+(?:::|\.))+[^.:]+)$`), "…$1"},
}

// ShortenFunction fits the name of a function, which may be followed by its place, into a width. It keeps the
// end, which has the type and the method.
func ShortenFunction(name string, width int) string {
	if utf8.RuneCountInString(name) <= width {
		return name
	}
	place := placeSuffix.FindString(name)
	name = name[:len(name)-len(place)]
	place = Shorten(place, width/2)
	width -= utf8.RuneCountInString(place)
	for _, step := range abridgements {
		for utf8.RuneCountInString(name) > width && step.pattern.MatchString(name) {
			name = step.pattern.ReplaceAllString(name, step.becomes)
		}
	}
	if runes := []rune(name); len(runes) > width && width > 0 {
		name = "…" + string(runes[len(runes)-width+1:])
	}
	return name + place
}
