// Threads, classes, methods, libraries and stacks, which events refer to by a key.
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "agent.h"

enum { MAX_JAVA_FRAMES = 256, MAX_LINES = 1024 };

static uint64_t mix(uint64_t hash, uint64_t value) {
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

// The kind, in the low bits, keeps keys apart from each other and from 0.
static uint64_t key_of(enum record_kind kind, uint64_t value) { return value << 4 | kind; }

static void release(void *memory) { (*jvmti)->Deallocate(jvmti, memory); }

static const char *or_empty(const char *text) { return text ? text : ""; }

static void delete_local(JNIEnv *jni, jobject object) {
	if (object)
		(*jni)->DeleteLocalRef(jni, object);
}

// Threads of one name have one key.
static uint64_t describe_thread(JNIEnv *jni) {
	void *stored = NULL;
	(*jvmti)->GetThreadLocalStorage(jvmti, NULL, &stored);
	if (stored && channel_knows(RECORD_THREAD, (uintptr_t)stored))
		return (uintptr_t)stored;
	jvmtiThreadInfo info;
	if ((*jvmti)->GetThreadInfo(jvmti, NULL, &info) != JVMTI_ERROR_NONE)
		return 0;
	const char *name = or_empty(info.name);
	uint64_t hash = 0;
	for (const char *c = name; *c; c++)
		hash = mix(hash, (unsigned char)*c);
	uint64_t key = (uintptr_t)key_of(RECORD_THREAD, hash);
	channel_define(&(struct record){RECORD_THREAD, &key, 1, {name}});
	if (*name) // a thread that is being made has none yet
		(*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)(uintptr_t)key);
	release(info.name);
	delete_local(jni, info.thread_group);
	delete_local(jni, info.context_class_loader);
	return key;
}

static char *signature_of(jclass class) {
	char *signature = NULL;
	(*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
	return signature;
}

static jlong tag_of(jobject object) {
	jlong tag = 0;
	(*class_tags)->GetTag(class_tags, object, &tag);
	return tag;
}

static uint64_t number_loader(jobject loader) {
	static _Atomic jlong last;
	jlong number = tag_of(loader);
	if (number == 0)
		(*class_tags)->SetTag(class_tags, loader, number = ++last);
	return number;
}

// A class's tag is odd if it is an array.
static jlong describe_class(JNIEnv *jni, jclass class) {
	static _Atomic jlong last;
	jlong tag = tag_of(class);
	if (tag != 0 && channel_knows(RECORD_CLASS, key_of(RECORD_CLASS, tag)))
		return tag;
	char *signature = signature_of(class), *loader_signature = NULL;
	if (tag == 0)
		(*class_tags)->SetTag(class_tags, class, tag = 2 * ++last + (signature && signature[0] == '['));
	uint64_t words[2] = {key_of(RECORD_CLASS, tag), 0};
	jobject loader = NULL;
	if ((*jvmti)->GetClassLoader(jvmti, class, &loader) == JVMTI_ERROR_NONE && loader) {
		jclass loader_class = (*jni)->GetObjectClass(jni, loader);
		words[1] = number_loader(loader);
		loader_signature = signature_of(loader_class);
		delete_local(jni, loader_class);
		delete_local(jni, loader);
	}
	channel_define(&(struct record){RECORD_CLASS, words, COUNT(words), {or_empty(signature), or_empty(loader_signature)}});
	release(signature);
	release(loader_signature);
	return tag;
}

void describe_object(uint64_t words[OBJECT_WORDS], JNIEnv *jni, jobject object, jclass class) {
	jlong tag = describe_class(jni, class);
	words[AT_TIME] = now();
	words[AT_THREAD] = describe_thread(jni);
	words[AT_CLASS] = key_of(RECORD_CLASS, tag);
	words[AT_LENGTH] = tag & 1 ? (*jni)->GetArrayLength(jni, object) : -1;
}

static uint64_t describe_method(JNIEnv *jni, jmethodID method) {
	uint64_t words[1 + MAX_LINES];
	words[0] = key_of(RECORD_METHOD, (uintptr_t)method);
	if (channel_knows(RECORD_METHOD, words[0]))
		return words[0];
	char *name = NULL, *signature = NULL, *file = NULL;
	jclass class;
	(*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL);
	if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) == JVMTI_ERROR_NONE) {
		signature = signature_of(class);
		(*jvmti)->GetSourceFileName(jvmti, class, &file);
		delete_local(jni, class);
	}
	jint count = 0;
	jvmtiLineNumberEntry *lines = NULL;
	if ((*jvmti)->GetLineNumberTable(jvmti, method, &count, &lines) != JVMTI_ERROR_NONE || count > MAX_LINES)
		count = 0;
	for (jint i = 0; i < count; i++)
		words[1 + i] = (uint64_t)lines[i].start_location << 32 | (uint32_t)lines[i].line_number;
	channel_define(&(struct record){RECORD_METHOD, words, 1 + count, {or_empty(signature), or_empty(name), or_empty(file)}});
	release(lines);
	release(file);
	release(signature);
	release(name);
	return words[0];
}

struct module_search {
	uintptr_t address, bias;
	const char *path; // valid for as long as a frame of the library is on our stack
};

static int match_module(struct dl_phdr_info *info, size_t size, void *argument) {
	(void)size;
	struct module_search *search = argument;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD && search->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			search->bias = info->dlpi_addr;
			search->path = or_empty(info->dlpi_name);
			return 1;
		}
	}
	return 0;
}

// It fails for generated code, which the Java frames stand for.
static bool describe_native_frame(uint64_t frame[2], void *return_address) {
	struct module_search search = {.address = (uintptr_t)return_address - 1};
	if (!dl_iterate_phdr(match_module, &search))
		return false;
	uint64_t words[2] = {key_of(RECORD_MODULE, search.bias), search.address};
	channel_define(&(struct record){RECORD_MODULE, words, COUNT(words), {search.path}});
	frame[0] = words[0];
	frame[1] = search.address - search.bias;
	return true;
}

uint64_t describe_stack(JNIEnv *jni, void *const *native_frames, int native_count) {
	jvmtiFrameInfo frames[MAX_JAVA_FRAMES];
	jint count = 0;
	if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, MAX_JAVA_FRAMES, frames, &count) != JVMTI_ERROR_NONE)
		count = 0;
	uint64_t hash = 0;
	for (int i = 0; i < native_count; i++)
		hash = mix(hash, (uintptr_t)native_frames[i]);
	for (jint i = 0; i < count; i++)
		hash = mix(mix(hash, (uintptr_t)frames[i].method), frames[i].location);
	uint64_t key = key_of(RECORD_STACK, hash);
	if (channel_knows(RECORD_STACK, key))
		return key;

	uint64_t words[2 + 2 * (MAX_NATIVE_FRAMES + MAX_JAVA_FRAMES)];
	size_t size = 0;
	words[size++] = key;
	words[size++] = count == MAX_JAVA_FRAMES;
	for (int i = 0; i < native_count && describe_native_frame(&words[size], native_frames[i]); i++)
		size += 2;
	for (jint i = 0; i < count; i++) {
		words[size++] = describe_method(jni, frames[i].method);
		words[size++] = frames[i].location;
	}
	channel_define(&(struct record){RECORD_STACK, words, size, {NULL}});
	return key;
}
