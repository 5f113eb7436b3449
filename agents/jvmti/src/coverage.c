// With an interval of 0 a thread still finishes its allocation buffer and its countdown
// unseen. The JVM's own count of allocated bytes tells how much that was.
#include "agent.h"

static bool is_counting, is_unknown;
// The bytes of the periods that are over, and the JVM's count when this one began.
static int64_t earlier, began_at;

static jlong ask_jvm(JNIEnv *jni) {
	jclass factory = (*jni)->FindClass(jni, "java/lang/management/ManagementFactory");
	jclass counting = factory ? (*jni)->FindClass(jni, "com/sun/management/ThreadMXBean") : NULL;
	jmethodID total = counting ? (*jni)->GetMethodID(jni, counting, "getTotalThreadAllocatedBytes", "()J") : NULL;
	jmethodID get = total ? (*jni)->GetStaticMethodID(jni, factory, "getThreadMXBean", "()Ljava/lang/management/ThreadMXBean;") : NULL;
	jobject threads = get ? (*jni)->CallStaticObjectMethod(jni, factory, get) : NULL;
	if ((*jni)->ExceptionCheck(jni) || !threads || !(*jni)->IsInstanceOf(jni, threads, counting))
		return -1;
	jlong bytes = (*jni)->CallLongMethod(jni, threads, total);
	return (*jni)->ExceptionCheck(jni) ? -1 : bytes;
}

static int64_t total_allocated(JNIEnv *jni) {
	if (is_unknown || (*jni)->ExceptionCheck(jni))
		return -1;
	jlong bytes = -1;
	if ((*jni)->PushLocalFrame(jni, 8) == 0) {
		bytes = ask_jvm(jni);
		(*jni)->PopLocalFrame(jni, NULL);
	}
	(*jni)->ExceptionClear(jni);
	is_unknown = bytes < 0;
	return bytes;
}

int64_t coverage_allocated(JNIEnv *jni) {
	int64_t total = is_counting ? total_allocated(jni) : began_at;
	return is_unknown || total < 0 ? -1 : earlier + total - began_at;
}

void coverage_set_full(JNIEnv *jni, bool is_full) {
	if (is_full && !is_counting)
		began_at = total_allocated(jni);
	else if (!is_full && is_counting)
		earlier = coverage_allocated(jni);
	is_counting = is_full;
}

void coverage_reset(void) {
	is_counting = is_unknown = false;
	earlier = began_at = 0;
}
