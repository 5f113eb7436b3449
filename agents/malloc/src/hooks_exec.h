/* What the hook on syscall needs from those on exec. */
#pragma once

/* Makes the system call execve or execveat as their hooks do. */
long exec_by_number(long number, long a, long b, long c, long d, long e);
