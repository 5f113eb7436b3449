package serveconfig

import (
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/format/settings"
)

func FuzzRead(f *testing.F) {
	f.Add("listen = \"[::1]:9789\"\nmax-size = \"1G\"\ninterval = \"15s\"\ngroup-by = \"unit\"\nclickhouse = \"http://user:word@localhost:8123/db\"\n")
	f.Add("labels = {zone = \"a\"}\n[[target]]\nprogram = \"shop\"\nname = \"^shop$\"\nlabels = {version = \"1\"}\n")
	namesTheFile := regexp.MustCompile(`^serve\.toml(:[1-9]\d*)?: .`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := settings.Read("serve.toml", strings.NewReader(text))
		if err != nil {
			return
		}
		config, err := Read(file)
		if err != nil && !namesTheFile.MatchString(err.Error()) {
			t.Errorf("the error is %q", err)
		}
		if err == nil && (config.Interval.Duration <= 0 || config.Poll.Duration <= 0) {
			t.Errorf("accepted %+v", config)
		}
		config.LabelsOf("shop")
	})
}
