/* embedder [LIBJVM]: runs Allocator in a JVM that it is linked to, or loads. */
#include <dlfcn.h>
#include <jni.h>

int main(int count, char **words)
{
	JavaVMOption path = { .optionString = "-Djava.class.path=." };
	JavaVMInitArgs arguments = { .version = JNI_VERSION_1_8, .nOptions = 1, .options = &path };
	JavaVM *vm;
	JNIEnv *jni;
#ifdef LINKED
	__typeof__(JNI_CreateJavaVM) *create = JNI_CreateJavaVM;
	(void)count, (void)words;
#else
	__typeof__(JNI_CreateJavaVM) *create = dlsym(dlopen(words[count - 1], RTLD_NOW), "JNI_CreateJavaVM");
#endif

	if (create(&vm, (void **)&jni, &arguments) != JNI_OK)
		return 1;
	jclass class = (*jni)->FindClass(jni, "Allocator");
	(*jni)->CallStaticVoidMethod(jni, class, (*jni)->GetStaticMethodID(jni, class, "main", "([Ljava/lang/String;)V"), NULL);
	return (*vm)->DestroyJavaVM(vm);
}
