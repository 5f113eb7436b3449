package versions

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the table in docs/versions.md")

var matrix = regexp.MustCompile(`(?m)^\| Name \| Tested versions \|\n(\|.*\n)+`)

func TestDocsShowTheTestedVersions(t *testing.T) {
	versions, err := testenv.AllVersions()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	numbers := map[string][]string{}
	for _, v := range versions {
		if numbers[v.Name] == nil {
			names = append(names, v.Name)
		}
		numbers[v.Name] = append(numbers[v.Name], v.Number)
	}
	want := "| Name | Tested versions |\n|---|---|\n"
	for _, name := range names {
		want += "| " + name + " | " + strings.Join(numbers[name], ", ") + " |\n"
	}
	path := testenv.Repo("docs", "versions.md")
	page, err := os.ReadFile(path)
	if err == nil && *update {
		page = matrix.ReplaceAllLiteral(page, []byte(want))
		err = os.WriteFile(path, page, 0o644)
	}
	if err != nil || string(matrix.Find(page)) != want {
		t.Errorf("docs/versions.md lacks this table (%v); run this test with -update:\n%s", err, want)
	}
}
