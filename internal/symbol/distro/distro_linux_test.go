package distro

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

const dpkgStatus = `Package: libc6
Architecture: amd64
Multi-Arch: same
Version: 2.36-9

Package: postgresql-15
Architecture: amd64
Source: postgresql
Version: 15.8-0+deb12u1

Package: odd
Version: 1;reboot
`

func TestAFileIsTracedToItsPackageInItsOwnSystem(t *testing.T) {
	withDpkg := func(release string) map[string]string {
		return map[string]string{
			"etc/os-release": release, "var/lib/dpkg/status": dpkgStatus,
			"var/lib/dpkg/info/libc6:amd64.list":   "/.\n/lib/libc.so.6\n",
			"var/lib/dpkg/info/postgresql-15.list": "/usr/lib/postgresql/bin/postgres\n",
			"var/lib/dpkg/info/odd.list":           "/usr/bin/odd\n",
		}
	}
	bookworm, mint := withDpkg("ID=debian\n"), withDpkg("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n")
	rocky := map[string]string{"usr/lib/os-release": "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n"}
	alpine := map[string]string{
		"etc/os-release":       "ID=alpine\n",
		"lib/apk/db/installed": "P:musl\nF:lib\nR:ld.so\n\nP:libcurl\nV:8.9-r0\no:curl\nF:usr\nF:usr/lib\nR:libcurl.so.4.8\n",
	}
	const link, rpmNote = "cdef.debug", `{"type":"rpm","name":"nginx","version":"1.26-1.fc41","osCpe":"cpe:/o:fedoraproject:fedora:41"}`
	for _, c := range []struct {
		system           map[string]string
		path, link, note string
		want             Supply
	}{
		{bookworm, "/usr/lib/libc.so.6", link, "", Supply{"Debian", "debuginfod.debian.net", "apt install libc6-dbg=2.36-9", false}},
		{mint, "/usr/lib/postgresql/bin/postgres", link, "", Supply{"Ubuntu", "debuginfod.ubuntu.com", "apt install postgresql-15-dbgsym=15.8-0+deb12u1", true}},
		{bookworm, "/usr/bin/odd", link, "", Supply{Title: "Debian", Server: "debuginfod.debian.net"}},
		{bookworm, "/usr/lib/postgresql/bin/postgres", "vendor.debug", "", Supply{}},
		{bookworm, "/usr/lib/postgresql/bin/postgres", "", "", Supply{}},
		{bookworm, "/usr/bin/mine", link, "", Supply{}},
		{bookworm, "/opt/nginx", link, rpmNote, Supply{"Fedora", "debuginfod.fedoraproject.org", "dnf debuginfo-install nginx-1.26-1.fc41", false}},
		{rocky, "/usr/bin/memcached", link, "", Supply{Title: "Enterprise Linux", Install: "dnf debuginfo-install $(rpm -qf /usr/bin/memcached)"}},
		{rocky, "/usr/bin/$(reboot)", link, "", Supply{Title: "Enterprise Linux"}},
		{rocky, "/usr/local/bin/mine", link, "", Supply{}},
		{alpine, "/usr/lib/libcurl.so.4.8", link, "", Supply{Title: "Alpine", Install: "apk add curl-dbg"}},
		{nil, "/usr/bin/memcached", link, "", Supply{}},
	} {
		root := t.TempDir()
		for name, text := range c.system {
			path := filepath.Join(root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		var all Systems
		system := all.At(root)
		// The way to a container's root is gone once it has ended.
		if err := os.Rename(root, filepath.Join(t.TempDir(), "gone")); err != nil {
			t.Fatal(err)
		}
		module := model.Module{Path: c.path}
		module.Distribution, module.DebugPackage = system.Origin(File{c.path, "abcdef", c.link, c.note})
		if got := SupplyOf(&module); got != c.want || all.Close() != nil {
			t.Errorf("%s with the link %q gives %+v, want %+v", c.path, c.link, got, c.want)
		}
	}
}
