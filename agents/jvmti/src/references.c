// JNI's global and weak references. The hooks stay in the JVM's table for good, since
// another agent may have put its own in front of them.
#include <errno.h>

#include "agent.h"

// musl has none, and then a reference has only its caller.
extern int backtrace(void **frames, int size) __attribute__((weak));

static jobject(JNICALL *new_global)(JNIEnv *, jobject);
static jweak(JNICALL *new_weak)(JNIEnv *, jobject);
static void(JNICALL *delete_global)(JNIEnv *, jobject);
static void(JNICALL *delete_weak)(JNIEnv *, jweak);

static uint64_t describe_caller(JNIEnv *jni, void *caller) {
	void *frames[MAX_NATIVE_FRAMES];
	int count = backtrace ? backtrace(frames, COUNT(frames)) : 0;
	for (int i = 0; i < count; i++)
		if (frames[i] == caller)
			return describe_stack(jni, frames + i, count - i);
	return describe_stack(jni, &caller, 1);
}

static jobject note_created(JNIEnv *jni, jobject reference, bool is_weak, void *caller) {
	if (!reference || !is_tracking())
		return reference;
	int saved_errno = errno;
	// A weak reference may be cleared at any moment.
	jobject object = (*jni)->NewLocalRef(jni, reference);
	jlong size;
	if (object && (*jvmti)->GetObjectSize(jvmti, object, &size) == JVMTI_ERROR_NONE) {
		uint64_t words[OBJECT_WORDS] = {
			[AT_ID] = (uintptr_t)reference, [AT_STACK] = describe_caller(jni, caller), [AT_SIZE] = size, [AT_MODE] = is_weak};
		jclass class = (*jni)->GetObjectClass(jni, object);
		describe_object(words, jni, object, class);
		(*jni)->DeleteLocalRef(jni, class);
		channel_send(&(struct record){RECORD_REFERENCE, words, COUNT(words), {NULL}});
	}
	(*jni)->DeleteLocalRef(jni, object);
	errno = saved_errno;
	return reference;
}

// It comes before the deletion, after which another thread may get the same handle.
static void note_deleted(jobject reference) {
	if (!reference || !channel_is_open())
		return;
	int saved_errno = errno;
	uint64_t words[] = {now(), (uintptr_t)reference};
	channel_send(&(struct record){RECORD_DELETE, words, COUNT(words), {NULL}});
	errno = saved_errno;
}

static jobject JNICALL hook_new_global(JNIEnv *jni, jobject object) {
	return note_created(jni, new_global(jni, object), false, __builtin_return_address(0));
}

static jweak JNICALL hook_new_weak(JNIEnv *jni, jobject object) {
	return note_created(jni, new_weak(jni, object), true, __builtin_return_address(0));
}

static void JNICALL hook_delete_global(JNIEnv *jni, jobject reference) {
	note_deleted(reference);
	delete_global(jni, reference);
}

static void JNICALL hook_delete_weak(JNIEnv *jni, jweak reference) {
	note_deleted(reference);
	delete_weak(jni, reference);
}

void references_hook(void) {
	jniNativeInterface *table;
	if (new_global || (*jvmti)->GetJNIFunctionTable(jvmti, &table) != JVMTI_ERROR_NONE)
		return;
	void *frame;
	if (backtrace)
		backtrace(&frame, 1); // its first call loads a library, which a hook should not
	new_global = table->NewGlobalRef;
	new_weak = table->NewWeakGlobalRef;
	delete_global = table->DeleteGlobalRef;
	delete_weak = table->DeleteWeakGlobalRef;
	table->NewGlobalRef = hook_new_global;
	table->NewWeakGlobalRef = hook_new_weak;
	table->DeleteGlobalRef = hook_delete_global;
	table->DeleteWeakGlobalRef = hook_delete_weak;
	(*jvmti)->SetJNIFunctionTable(jvmti, table);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)table);
}
