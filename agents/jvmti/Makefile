# Builds the agent. The result is committed, so that `go install` needs only Go.
CC = gcc
ARCH = amd64
JDK = $(dir $(realpath $(shell command -v javac)))..
LIBRARY = prebuilt/jvmti-$(ARCH).so
SOURCES = $(sort $(wildcard src/*.c))

CFLAGS = -std=gnu11 -O2 -Wall -Wextra -Wshadow -Wvla -Werror -D_GNU_SOURCE -U_FORTIFY_SOURCE \
	-fPIC -fvisibility=hidden -fno-ident -fno-stack-protector -fasynchronous-unwind-tables \
	-isystem $(JDK)/include -isystem $(JDK)/include/linux
# It names no libc and no symbol versions, and so uses whichever libc the JVM has.
LDFLAGS = -shared -nostdlib -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack \
	-Wl,--hash-style=both,--build-id=sha1,--eh-frame-hdr,--fatal-warnings

.PHONY: all check
all: $(LIBRARY)

$(LIBRARY): $(SOURCES) $(wildcard src/*.h) Makefile
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(SOURCES) -lgcc

check:
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && mkdir "$$fresh/prebuilt" && cp -R Makefile src "$$fresh" && \
	$(MAKE) -s -C "$$fresh" && \
	{ cmp "$$fresh/$(LIBRARY)" $(LIBRARY) || { \
		echo "$(LIBRARY) is stale: run 'make -B -C agents/jvmti' with Debian 12's gcc and commit it" >&2; \
		exit 1; }; }
