package linux

import (
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// objectKey identifies a shared-memory object. The inode of a System V segment
// is only its id within an IPC namespace, and may equal that of a memfd.
type objectKey struct {
	file         model.FileID
	ipcNamespace uint64
}

// use is one process's hold on a shared-memory object.
type use struct {
	model.Holding
	key          objectKey
	kind         model.ObjectKind
	path         string
	handles      []string // paths at which stat may find the object
	length       int64    // of its mappings; 0 if it is only open
	mappingCount int64
	shared       bool // some mapping is MAP_SHARED
	writable     bool // some mapping is MAP_SHARED and writable
}

// kindOf tells whether a file is shared memory.
func (t *objectTable) kindOf(f *files, m *member, file model.FileID, name string) (model.ObjectKind, bool) {
	if unix.Major(file.Device) != 0 || file.Device == 0 {
		return "", false
	}
	switch t.fileSystemOf(f, m, file.Device) {
	case "tmpfs", "rootfs":
		// In a container /dev is a tmpfs too.
		isDevice := strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/") &&
			!strings.HasSuffix(name, target.DeletedSuffix)
		return model.TmpfsFile, !isDevice
	case "hugetlbfs":
		return model.Hugetlb, true
	case "":
		// The kernel's own mounts are listed nowhere; their files go by name.
		switch {
		case strings.HasPrefix(name, "/memfd:"):
			return model.Memfd, true
		case strings.HasPrefix(name, "/SYSV"):
			return model.SysV, true
		case strings.HasPrefix(name, "/anon_hugepage"):
			return model.Hugetlb, true
		case name == "/dev/zero"+target.DeletedSuffix, strings.HasPrefix(name, "[anon_shmem:"), strings.HasPrefix(name, "/dev/ashmem"):
			return model.AnonymousShared, true
		}
	}
	return "", false
}

// fileSystemOf returns the type of the file system on a device, or "" if it is
// mounted neither here nor in m's namespace.
func (t *objectTable) fileSystemOf(f *files, m *member, device uint64) string {
	// Device numbers are reused after an unmount.
	if time.Since(t.fileSystemsRead) > time.Minute {
		t.fileSystems, t.fileSystemsRead = map[uint64]string{}, time.Now()
	}
	for _, dir := range [...]string{"/proc/self", m.dir} {
		if kind, known := t.fileSystems[device]; known {
			return kind
		}
		text, _ := f.read(dir + "/mountinfo")
		for _, mount := range procfs.ParseMounts(text) {
			t.fileSystems[mount.Device] = mount.Type
		}
	}
	if _, known := t.fileSystems[device]; !known {
		t.fileSystems[device] = ""
	}
	return t.fileSystems[device]
}

// findMapped returns the objects among a process's mappings, and gives those
// mappings their category.
func (t *objectTable) findMapped(f *files, m *member, maps []model.Mapping) []use {
	var uses []use
	positions := map[objectKey]int{}
	for i := range maps {
		mapping := &maps[i]
		kind, ok := t.kindOf(f, m, mapping.File, mapping.Path)
		if !ok {
			mapping.Pinned = mapping.Pinned || t.fileSystems[mapping.File.Device] == "ramfs"
			continue
		}
		key := objectKey{file: mapping.File}
		if kind == model.SysV {
			key.ipcNamespace = ipcNamespace(m.dir)
		}
		position, seen := positions[key]
		if !seen {
			position, positions[key] = len(uses), len(uses)
			handles := []string{m.mapFile(mapping)}
			if kind == model.TmpfsFile || kind == model.Hugetlb {
				handles = append(handles, m.dir+"/root"+mapping.Path)
			}
			uses = append(uses, use{key: key, kind: kind, path: mapping.Path, handles: handles})
		}
		uses[position].add(mapping)
		mapping.Category = model.CategoryShared + "/" + objectName(mapping.Path)
	}
	return uses
}

func (u *use) add(mapping *model.Mapping) {
	u.length += int64(mapping.Size)
	u.mappingCount++
	if mapping.Perms&model.PermShared != 0 {
		u.shared = true
		u.writable = u.writable || mapping.Perms&model.PermWrite != 0
	}
	if huge := mapping.PrivateHugetlb + mapping.SharedHugetlb; huge > 0 {
		u.kind = model.Hugetlb
		u.PSS += mapping.PrivateHugetlb
		u.RSS += huge
		return
	}
	// Pages written through a private mapping are anonymous copies.
	u.PSS += mapping.PSS - mapping.AnonymousPSS()
	u.RSS += mapping.RSS - mapping.Anonymous
}

func ipcNamespace(dir string) uint64 {
	status, _ := statFile(dir + "/ns/ipc")
	return max(status.id.Inode, 1) // never 0, which is the key of other objects
}

// randomSuffix matches what mkstemp appends, after a dot.
var randomSuffix = regexp.MustCompile(`\.[A-Za-z0-9]{6}$`)

// objectName returns a name that says what an object is, and is the same from
// one run to the next where that is possible.
func objectName(kernelPath string) string {
	name, unlinked := strings.CutSuffix(kernelPath, target.DeletedSuffix)
	switch {
	case name == "/dev/zero":
		return "anonymous"
	case name == "/anon_hugepage":
		return "hugetlb"
	case strings.HasPrefix(name, "/SYSV"):
		return "sysv-" + name[len("/SYSV"):]
	case strings.HasPrefix(name, "/memfd:"):
		name = strings.Trim(name[len("/memfd:"):], "/")
	case strings.HasPrefix(name, "[anon_shmem:"):
		name = strings.TrimSuffix(name[len("[anon_shmem:"):], "]")
	default:
		name = path.Base(name)
		if unlinked && strings.HasPrefix(name, ".") {
			name = strings.TrimPrefix(randomSuffix.ReplaceAllString(name, ""), ".")
		}
	}
	if name == "" || name[0] == '#' { // O_TMPFILE gives "#" and the inode
		return "unnamed"
	}
	return strings.ReplaceAll(name, "/", `\`)
}

// descriptorScan holds the shared memory among a process's open files.
type descriptorScan struct {
	open     []use
	activity uint64
	notUntil time.Duration
}

// A scan costs some microseconds a descriptor. The pause after one keeps that
// below half a percent of a core, for a process with many sockets.
const (
	cheapDescriptorCount = 256
	pausePerDescriptor   = time.Millisecond
)

func (s *descriptorScan) isDue(activity uint64, now time.Duration, fresh bool) bool {
	return fresh || s.activity != activity && now >= s.notUntil
}

func (d *reader) scanDescriptors(m *member) {
	scan := &m.descriptors
	var count int
	scan.open, count = d.findOpen(m)
	scan.activity, scan.notUntil = m.activity, 0
	if count > cheapDescriptorCount {
		scan.notUntil = d.now() + time.Duration(count)*pausePerDescriptor
	}
}

func (d *reader) findOpen(m *member) (uses []use, descriptorCount int) {
	dir, err := open(m.dir+"/fd", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, 0
	}
	defer dir.close()
	descriptors, _ := d.files.listOpen(dir)
	seen := map[model.FileID]bool{}
	for _, fd := range descriptors {
		status, err := dir.stat(strconv.Itoa(fd))
		if err != nil || !status.regular || unix.Major(status.id.Device) != 0 || seen[status.id] {
			continue
		}
		seen[status.id] = true
		handle := m.dir + "/fd/" + strconv.Itoa(fd)
		name, _ := os.Readlink(handle)
		if kind, ok := d.objects.kindOf(&d.files, m, status.id, name); ok {
			uses = append(uses, use{key: objectKey{file: status.id}, kind: kind, path: name, handles: []string{handle}})
		}
	}
	return uses, len(descriptors)
}

// noteInheritedFrom remembers the objects that an outside parent has open. The
// group's members hold those only because descriptors are inherited.
func (d *reader) noteInheritedFrom(pid int) {
	const maxDescriptors = 4096
	dir := procDir(pid)
	// The size of this directory is its number of entries.
	if status, err := statFile(dir + "/fd"); err != nil || status.length > maxDescriptors || d.objects.outsiders[pid] {
		return
	}
	d.objects.outsiders[pid] = true
	uses, _ := d.findOpen(&member{dir: dir})
	for _, u := range uses {
		d.objects.inherited[u.key] = true
	}
}
