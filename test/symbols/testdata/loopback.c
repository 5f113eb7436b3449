// Preloaded into debuginfod, which before elfutils 0.193 cannot be told to listen on the loopback alone.
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t size) {
  struct in6_addr mapped = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
  if (address->sa_family == AF_INET) ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (address->sa_family == AF_INET6) ((struct sockaddr_in6 *)address)->sin6_addr = mapped;
  return syscall(SYS_bind, socket, address, size);
}
