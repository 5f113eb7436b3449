package readme

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

var (
	link        = regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func anchors(page []byte) (names []string) {
	for _, match := range heading.FindAllSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(match[1])), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhereAndTheReadmeLeadsToEveryPage(t *testing.T) {
	pages, _ := filepath.Glob(testenv.Repo("docs", "*.md"))
	front := testenv.Repo("README.md")
	unlisted := slices.Clone(pages)
	for _, page := range append(pages, front) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			path := page
			if match[1] != "" {
				path = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(path)
			if target, _ := os.ReadFile(path); err != nil || match[2] != "" && !slices.Contains(anchors(target), match[2]) {
				t.Errorf("%s: the link [%s leads nowhere", filepath.Base(page), match[0])
			}
			if page == front {
				unlisted = slices.DeleteFunc(unlisted, func(other string) bool { return other == path })
			}
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("the README does not list %v", unlisted)
	}
}
