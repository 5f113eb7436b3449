# Builds the agent. The result is committed, so that `go install` needs only Go.
JDK = $(dir $(realpath $(shell command -v javac)))..
LIBRARIES = prebuilt/jvmti-amd64.so prebuilt/jvmti-arm64.so
SOURCES = $(sort $(wildcard src/*.c))

CFLAGS = -std=gnu11 -O2 -Wall -Wextra -Wshadow -Wvla -Werror -D_GNU_SOURCE -U_FORTIFY_SOURCE \
	-fPIC -fvisibility=hidden -fno-ident -fno-stack-protector -fasynchronous-unwind-tables \
	-isystem $(JDK)/include -isystem $(JDK)/include/linux
# It names no libc and no symbol versions, and so uses whichever libc the JVM has.
LDFLAGS = -shared -nostdlib -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack \
	-Wl,--hash-style=both,--build-id=sha1,--eh-frame-hdr,--fatal-warnings

.PHONY: all check
all: $(LIBRARIES)

# A JDK's headers are the same for both processors.
%-amd64.so: CC = x86_64-linux-gnu-gcc
%-arm64.so: CC = aarch64-linux-gnu-gcc
%-arm64.so: CFLAGS += -mno-outline-atomics
%-arm64.so: LDFLAGS += -Wl,-z,max-page-size=65536

$(LIBRARIES): $(SOURCES) $(wildcard src/*.h) Makefile
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(SOURCES) -lgcc

check:
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && mkdir "$$fresh/prebuilt" && cp -R Makefile src "$$fresh" && \
	$(MAKE) -s -C "$$fresh" && \
	{ diff -r "$$fresh/prebuilt" prebuilt || { \
		echo "a library in prebuilt is stale: run 'make -B -C agents/jvmti' with Debian 12's compilers and commit it" >&2; \
		exit 1; }; }
