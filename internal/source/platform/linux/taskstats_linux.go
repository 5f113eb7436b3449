package linux

import (
	"encoding/binary"
	"errors"
	"iter"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// taskstats is a netlink socket to which the kernel sends a record of every thread that exits.
// It takes CAP_NET_ADMIN, outside any container.
type taskstats struct {
	socket descriptor
	family uint16
	cpus   string
	buffer [4 << 10]byte
}

const (
	// taskstatsBuffer holds some thousands of records.
	taskstatsBuffer = 4 << 20
	// Records have the thread's process from this version on, which came with Linux 5.19.
	taskstatsVersion = 12

	attributeHeader = unix.SizeofNlAttr
	messageHeader   = unix.SizeofNlMsghdr + unix.GENL_HDRLEN
)

// openTaskstats returns nil where the kernel refuses.
func openTaskstats() *taskstats {
	cpus, err := os.ReadFile("/sys/devices/system/cpu/possible")
	if err != nil || !hasCapability(unix.CAP_NET_ADMIN) {
		return nil
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_GENERIC)
	if err != nil {
		return nil
	}
	t := &taskstats{socket: descriptor(fd), cpus: strings.TrimSpace(string(cpus)) + "\x00"}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, taskstatsBuffer)
	reply := t.ask(unix.GENL_ID_CTRL, unix.CTRL_CMD_GETFAMILY, unix.CTRL_ATTR_FAMILY_NAME, unix.TASKSTATS_GENL_NAME+"\x00")
	for kind, value := range attributes(reply) {
		if kind == unix.CTRL_ATTR_FAMILY_ID && len(value) >= 2 {
			t.family = binary.NativeEndian.Uint16(value)
		}
	}
	pid := binary.NativeEndian.AppendUint32(nil, uint32(os.Getpid()))
	own, _ := parseRecord(t.ask(t.family, unix.TASKSTATS_CMD_GET, unix.TASKSTATS_CMD_ATTR_PID, string(pid)))
	if own.Version < taskstatsVersion || own.Hiwater_rss == 0 || !t.register() {
		t.socket.close()
		return nil
	}
	return t
}

// register reports whether the kernel took the request. It answers only to refuse.
func (t *taskstats) register() bool {
	t.send(t.family, unix.TASKSTATS_CMD_GET, unix.TASKSTATS_CMD_ATTR_REGISTER_CPUMASK, t.cpus)
	n, _, err := unix.Recvfrom(int(t.socket), t.buffer[:], unix.MSG_PEEK)
	return err != nil || n >= unix.SizeofNlMsghdr && binary.NativeEndian.Uint16(t.buffer[4:]) != unix.NLMSG_ERROR
}

func (t *taskstats) close() {
	t.send(t.family, unix.TASKSTATS_CMD_GET, unix.TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK, t.cpus)
	t.socket.close()
}

// send makes a request with one attribute. The kernel serves it before the call returns.
func (t *taskstats) send(family uint16, command uint8, attribute uint16, value string) {
	const version = 1
	length := messageHeader + attributeHeader + aligned(len(value))
	message, _ := binary.Append(nil, binary.NativeEndian, struct {
		unix.NlMsghdr
		unix.Genlmsghdr
		unix.NlAttr
	}{
		unix.NlMsghdr{Len: uint32(length), Type: family, Flags: unix.NLM_F_REQUEST},
		unix.Genlmsghdr{Cmd: command, Version: version},
		unix.NlAttr{Len: uint16(attributeHeader + len(value)), Type: attribute},
	})
	_, _ = unix.Write(int(t.socket), append(append(message, value...), make([]byte, aligned(len(value))-len(value))...))
}

func (t *taskstats) ask(family uint16, command uint8, attribute uint16, value string) []byte {
	t.send(family, command, attribute, value)
	payload, _ := t.receive()
	return payload
}

// receive returns the attributes of the next message, which are valid until the next call.
func (t *taskstats) receive() ([]byte, error) {
	n, err := t.socket.Read(t.buffer[:])
	if n < messageHeader || binary.NativeEndian.Uint16(t.buffer[4:]) == unix.NLMSG_ERROR {
		return nil, err
	}
	return t.buffer[messageHeader:n], nil
}

// drain passes on the records that have arrived, and reports whether none was lost.
func (t *taskstats) drain(take func(*unix.Taskstats)) (whole bool) {
	// A machine can end threads faster than we read.
	const most = 8192
	whole = true
	for range most {
		payload, err := t.receive()
		if errors.Is(err, unix.ENOBUFS) {
			whole = false
		} else if err != nil {
			return whole
		} else if record, ok := parseRecord(payload); ok {
			take(&record)
		}
	}
	return false
}

func parseRecord(payload []byte) (record unix.Taskstats, ok bool) {
	for kind, thread := range attributes(payload) {
		if kind != unix.TASKSTATS_TYPE_AGGR_PID {
			continue
		}
		for kind, value := range attributes(thread) {
			if kind == unix.TASKSTATS_TYPE_STATS {
				copy(unsafe.Slice((*byte)(unsafe.Pointer(&record)), unsafe.Sizeof(record)), value)
				const shiftedVersion = 15 // this one alone put new fields in the middle
				return record, record.Version != shiftedVersion
			}
		}
	}
	return record, false
}

func aligned(length int) int { return (length + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1) }

func attributes(data []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(data) >= attributeHeader {
			length, kind := int(binary.NativeEndian.Uint16(data)), binary.NativeEndian.Uint16(data[2:])&^unix.NLA_F_NESTED
			if length < attributeHeader || length > len(data) || !yield(kind, data[attributeHeader:length]) {
				return
			}
			data = data[min(aligned(length), len(data)):]
		}
	}
}
