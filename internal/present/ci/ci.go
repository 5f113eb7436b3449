// Package ci writes a verdict in the forms that build servers show.
package ci

import (
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
)

// markup finds what Markdown, or a site that shows it, would act on.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#@!$]")

func plain(words string) string {
	return markup.ReplaceAllString(text.Safe(strings.ReplaceAll(words, "\n", " ")), `\$0`)
}

// WriteMarkdown writes a summary for a pull request or a job's page. evidence may be nil.
func WriteMarkdown(w io.Writer, verdict *budget.Verdict, evidence *diff.Overview) error {
	var out strings.Builder
	fmt.Fprintf(&out, "### Memory: %s\n\n| | Budget | Measured | Limit | |\n|---|---|--:|--:|---|\n",
		prose.Headline(verdict))
	for _, result := range verdict.Results {
		measured, limit := prose.Amounts(result)
		word := text.OutcomeWords[result.Outcome]
		if result.Outcome != budget.Holds {
			word = "**" + word + "**"
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n",
			word, plain(result.Budget), measured, limit, plain(result.Reason))
	}
	if grew := text.WhatGrew(evidence, false); grew != "" {
		// No name may close the fence.
		fence := "```"
		for strings.Contains(grew, fence) {
			fence += "`"
		}
		fmt.Fprintf(&out, "\n%s\n%s%s\n", fence, grew, fence)
	}
	for _, warning := range verdict.Warnings {
		fmt.Fprintf(&out, "\nWarning: %s\n", plain(warning))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
	Warnings string      `xml:"system-err,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Values  string        `xml:"system-out"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// WriteJUnit writes a test case for each budget. One that cannot be judged is an error.
func WriteJUnit(w io.Writer, verdict *budget.Verdict, evidence *diff.Overview) error {
	suite := junitSuite{Name: "memcensus", Tests: len(verdict.Results), Warnings: strings.Join(verdict.Warnings, "\n")}
	grew := text.WhatGrew(evidence, false)
	for _, result := range verdict.Results {
		measured, limit := prose.Amounts(result)
		test := junitCase{
			Name: text.Safe(result.Budget), Class: "memory",
			Values: fmt.Sprintf("measured %s, limit %s", measured, limit),
		}
		problem := &junitProblem{Message: text.Safe(strings.ReplaceAll(result.Reason, "\n", " ")), Detail: test.Values}
		switch result.Outcome {
		case budget.Broken:
			test.Failure, suite.Failures = problem, suite.Failures+1
			if result.Evidence != nil && grew != "" {
				problem.Detail, grew = problem.Detail+"\n\n"+grew, ""
			}
		case budget.Undecided:
			test.Error, suite.Errors = problem, suite.Errors+1
		}
		suite.Cases = append(suite.Cases, test)
	}
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	}
	return err
}
