#pragma once

#include <jvmti.h>

#include "channel.h"

// The first tags sampled objects. The second tags classes and loaders, which are
// objects too and may be sampled as well.
extern jvmtiEnv *jvmti, *class_tags;

// contexts.c: each function sends what the recorder does not know yet.

// The words of an allocation or a reference.
enum { AT_TIME, AT_ID, AT_STACK, AT_THREAD, AT_CLASS, AT_SIZE, AT_LENGTH, AT_MODE, OBJECT_WORDS };
enum { MAX_NATIVE_FRAMES = 32 };

void describe_object(uint64_t words[OBJECT_WORDS], JNIEnv *jni, jobject object, jclass class);
// The native frames are return addresses inside the Java frames, innermost first.
uint64_t describe_stack(JNIEnv *jni, void *const *native_frames, int native_count);

// allocations.c

void allocations_set_callbacks(jvmtiEventCallbacks *callbacks);
// It returns why allocations cannot be followed, or NULL.
const char *allocations_begin(void);
void allocations_set_interval(int64_t interval);
bool is_tracking(void);
// It has the JVM report the objects that the last collection freed.
void allocations_catch_up(void);
void allocations_send_pauses(void);
uint64_t allocations_seen_in_full(void);
void allocations_end(void);

// coverage.c: what the JVM itself counts as allocated while every allocation is wanted.

void coverage_set_full(JNIEnv *jni, bool is_full);
// It returns -1 if this JVM does not count.
int64_t coverage_allocated(JNIEnv *jni);
void coverage_reset(void);

// references.c

void references_hook(void);
