# Builds the shim. The result is committed, so that `go install` needs only Go.
LIBRARIES = prebuilt/malloc-amd64.so prebuilt/malloc-amd64-musl.so prebuilt/malloc-arm64.so prebuilt/malloc-arm64-musl.so
SOURCES = $(sort $(filter-out %_amd64.c %_arm64.c,$(wildcard src/*.c)))

CFLAGS = -std=gnu11 -O2 -Wall -Wextra -Wshadow -Wvla -Werror -D_GNU_SOURCE -U_FORTIFY_SOURCE \
	-fPIC -ffreestanding -fvisibility=hidden -fno-plt -fno-ident -fno-stack-protector \
	-fno-strict-aliasing -fno-tree-loop-distribute-patterns -fasynchronous-unwind-tables \
	-ftls-model=initial-exec -mgeneral-regs-only
# No libc and no symbol versions, so one file loads under any glibc and musl.
LDFLAGS = -shared -nostdlib -Wl,-z,defs,-z,now,-z,relro,-z,nodelete,-z,noexecstack \
	-Wl,-e,arch_program_entry,-z,noseparate-code \
	-Wl,-Bsymbolic-functions,--hash-style=both,--build-id=sha1,--eh-frame-hdr,--fatal-warnings

.PHONY: all check
all: $(LIBRARIES)

prebuilt/malloc-amd64%: CC = x86_64-linux-gnu-gcc
prebuilt/malloc-amd64%: CFLAGS += -mprfchw
prebuilt/malloc-amd64%: SOURCES += src/code_amd64.c src/entry_amd64.S
# Outlined atomics would need libgcc and libc.
prebuilt/malloc-arm64%: CC = aarch64-linux-gnu-gcc
prebuilt/malloc-arm64%: CFLAGS += -mno-outline-atomics
prebuilt/malloc-arm64%: LDFLAGS += -Wl,-z,max-page-size=65536
prebuilt/malloc-arm64%: SOURCES += src/code_arm64.c src/memset_arm64.c src/entry_arm64.S

# musl can preload the first library, but its dlopen gives no static thread-local storage.
%-musl.so: CFLAGS += -ftls-model=local-dynamic
%-amd64-musl.so: CFLAGS += -mtls-dialect=gnu2

$(LIBRARIES): $(wildcard src/*) Makefile
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(SOURCES)

# tsort fails if the files include each other in a circle.
check:
	@grep '^#include "' src/*.[ch] | sed -E 's/^src.([a-z0-9_]+).*"(.+)\.h"/\1 \2/' | tsort > /dev/null
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && mkdir "$$fresh/prebuilt" && cp -R Makefile src "$$fresh" && \
	$(MAKE) -s -C "$$fresh" && \
	{ diff -r "$$fresh/prebuilt" prebuilt || { \
		echo "a library in prebuilt is stale: run 'make -B -C agents/malloc' with Debian 12's compilers and commit it" >&2; \
		exit 1; }; }
