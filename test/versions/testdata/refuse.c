// Runs a command as an old kernel or seccomp profile would: "refuse ERRNO COMMAND…" fails the newer calls.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSE(test, number) \
	BPF_JUMP(BPF_JMP | test | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | atoi(arguments[1]))

int main(int count, char **arguments)
{
	if (count < 3)
		return 2;
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		// From here on come pidfd_open, clone3, close_range, openat2, faccessat2 and all later ones.
		REFUSE(BPF_JGE, SYS_pidfd_send_signal),
		REFUSE(BPF_JEQ, SYS_statx),
		REFUSE(BPF_JEQ, SYS_rseq),
		REFUSE(BPF_JEQ, SYS_copy_file_range),
		REFUSE(BPF_JEQ, SYS_membarrier),
		REFUSE(BPF_JEQ, SYS_kcmp),
		REFUSE(BPF_JEQ, SYS_process_vm_readv),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return 1;
	execv(arguments[2], arguments + 2);
	return 127;
}
