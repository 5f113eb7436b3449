package untrusted

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// UserOf returns the user as whom a process reaches files.
func UserOf(pid int) (User, error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if err != nil {
		return User{}, err
	}
	// The kernel escapes a newline in the process's name.
	numbers := func(key string) (values []int) {
		_, rest, _ := strings.Cut(string(text), "\n"+key+":")
		line, _, _ := strings.Cut(rest, "\n")
		for field := range strings.FieldsSeq(line) {
			if value, err := strconv.Atoi(field); err == nil {
				values = append(values, value)
			}
		}
		return values
	}
	const forFiles = 3 // after the real, the effective and the saved id
	uids, gids := numbers("Uid"), numbers("Gid")
	if len(uids) <= forFiles || len(gids) <= forFiles {
		return User{}, unix.ESRCH
	}
	return User{uids[forFiles], gids[forFiles], numbers("Groups")}, nil
}

// UserOfPeer returns the user at the other end of a Unix socket, also if its process has ended.
func UserOfPeer(peer *unix.Ucred) User {
	user := User{UID: int(peer.Uid), GID: int(peer.Gid)}
	if user.isLesser() {
		if live, err := UserOf(int(peer.Pid)); err == nil && live.UID == user.UID {
			return live
		}
	}
	return user
}

func (u User) isLesser() bool { return u.UID != 0 && os.Geteuid() == 0 }

// Do calls do with the user's access to files, if ours is root's. Files that it makes
// belong to the user. It holds for the calling goroutine only.
//
// A folder is not harmless because it is a process's /tmp: in a namespace of its own,
// any user can mount one of root's there.
func (u User) Do(do func() error) error {
	if !u.isLesser() {
		return do()
	}
	groups, err := unix.Getgroups()
	if err != nil {
		return err
	}
	// Unlike those of package syscall, these calls change one thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	group, _ := unix.SetfsgidRetGid(u.GID)
	user, _ := unix.SetfsuidRetUid(u.UID)
	defer func() { _, _, _ = unix.Setfsuid(user), unix.Setfsgid(group), unix.Setgroups(groups) }()
	// The call reports no failure, but returns the id in force.
	if now, _ := unix.SetfsuidRetUid(-1); now != u.UID || unix.Setgroups(u.Groups) != nil {
		return fmt.Errorf("this process may not act as user %d; "+
			"give it CAP_SETUID and CAP_SETGID, or run as that user", u.UID)
	}
	return do()
}

// Create writes a file that only the user can read, in place of whatever had its name.
func (u User) Create(path string, content []byte) error {
	return u.Do(func() error {
		_ = unix.Unlink(path)
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
		if err != nil {
			return errors.Unwrap(err) // the path of a Pin would mean nothing to a reader
		}
		_, err = file.Write(content)
		return errors.Join(err, file.Close())
	})
}

// Remove removes a name if the user could.
func (u User) Remove(path string) { _ = u.Do(func() error { return unix.Unlink(path) }) }
