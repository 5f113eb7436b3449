// The native methods of Subject.java.
#include <jni.h>

static volatile jobject last;

__attribute__((noinline)) static void remember_listener(JNIEnv *jni, jobject object) {
	last = (*jni)->NewGlobalRef(jni, object);
}

JNIEXPORT void JNICALL Java_Subject_leakReferences(JNIEnv *jni, jclass class, jobject object, jint count) {
	(void)class;
	while (count-- > 0)
		remember_listener(jni, object);
}

JNIEXPORT void JNICALL Java_Subject_borrowReferences(JNIEnv *jni, jclass class, jobject object, jint count) {
	(void)class;
	while (count-- > 0)
		(*jni)->DeleteGlobalRef(jni, (*jni)->NewGlobalRef(jni, object));
}

// It keeps every third.
JNIEXPORT void JNICALL Java_Subject_watchWeakly(JNIEnv *jni, jclass class, jobject object, jint count) {
	(void)class;
	while (count-- > 0) {
		jweak weak = (*jni)->NewWeakGlobalRef(jni, object);
		if (count % 3 != 0)
			(*jni)->DeleteWeakGlobalRef(jni, weak);
	}
}
