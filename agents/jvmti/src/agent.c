// The agent's life: from its loading, through the recorder's commands, to the end of
// either the recorder or the JVM. A later recorder can attach it again.
#include "agent.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_COMMAND_MS = 5000, FLUSH_MS = 100, MAX_OPTION_BYTES = 256 };

jvmtiEnv *jvmti, *class_tags;
static JavaVM *vm;
static atomic_bool is_busy;
static struct command first_command;
// It keeps the thread that ends the JVM apart from the one that obeys.
static pthread_mutex_t obeying = PTHREAD_MUTEX_INITIALIZER;

static void send_status(JNIEnv *jni, uint64_t serial) {
	allocations_send_pauses();
	channel_flush(); // room for the status
	uint64_t words[] = {serial, channel_lost(), coverage_allocated(jni), allocations_seen_in_full()};
	channel_send(&(struct record){RECORD_STATUS, words, COUNT(words), {NULL}});
	channel_flush();
}

static void obey(JNIEnv *jni, struct command command) {
	pthread_mutex_lock(&obeying);
	coverage_set_full(jni, command.interval == 0);
	allocations_set_interval(command.interval);
	allocations_catch_up();
	send_status(jni, command.serial);
	pthread_mutex_unlock(&obeying);
}

// It returns a reference, made once, to the group of the JVM's own threads. In the program's
// group the agent's thread would count in Thread.activeCount, on which programs wait.
static jobject system_group(JNIEnv *jni) {
	static jobject group;
	jthreadGroup *groups;
	jint count;
	if (!group && (*jvmti)->GetTopThreadGroups(jvmti, &count, &groups) == JVMTI_ERROR_NONE) {
		group = (*jni)->NewGlobalRef(jni, groups[0]);
		(*jvmti)->Deallocate(jvmti, (unsigned char *)groups);
	}
	return group;
}

static void *serve(void *group) {
	JNIEnv *jni;
	JavaVMAttachArgs thread = {JNI_VERSION_1_6, "memcensus", group};
	bool is_attached = (*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &thread) == JNI_OK;
	struct command command;
	for (enum reception got; is_attached && (got = channel_receive(&command, FLUSH_MS)) != HUNG_UP;) {
		if (got == RECEIVED) {
			obey(jni, command);
		} else {
			allocations_send_pauses();
			channel_flush();
		}
	}
	channel_close();
	if (is_attached) {
		allocations_end();
		(*vm)->DetachCurrentThread(vm);
	}
	is_busy = false;
	return NULL;
}

// start needs a JVM that runs Java code.
static void start(JNIEnv *jni) {
	jobject group = system_group(jni);
	references_hook();
	obey(jni, first_command);
	pthread_t thread;
	if (pthread_create(&thread, NULL, serve, group) == 0) {
		pthread_detach(thread);
		return;
	}
	channel_close();
	allocations_end();
	is_busy = false;
}

static void JNICALL on_vm_death(jvmtiEnv *env, JNIEnv *jni) {
	(void)env;
	if (channel_is_open() && pthread_mutex_trylock(&obeying) == 0) {
		send_status(jni, 0);
		pthread_mutex_unlock(&obeying);
	}
	allocations_send_pauses();
	channel_flush();
}

static bool make_environments(void) {
	static bool is_done;
	if (is_done)
		return true;
	const jvmtiCapabilities tagging = {.can_tag_objects = 1};
	const jvmtiCapabilities following = {
		.can_tag_objects = 1,
		.can_generate_object_free_events = 1,
		.can_generate_garbage_collection_events = 1,
		.can_get_line_numbers = 1,
		.can_get_source_file_name = 1,
	};
	jvmtiEventCallbacks callbacks = {.VMDeath = on_vm_death};
	allocations_set_callbacks(&callbacks);
	is_done = (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) == JNI_OK &&
		(*vm)->GetEnv(vm, (void **)&class_tags, JVMTI_VERSION_1_2) == JNI_OK &&
		(*jvmti)->AddCapabilities(jvmti, &following) == JVMTI_ERROR_NONE &&
		(*class_tags)->AddCapabilities(class_tags, &tagging) == JVMTI_ERROR_NONE &&
		(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL) == JVMTI_ERROR_NONE;
	return is_done;
}

// The options are "TOKEN,SOCKET". The recorder answers with its first command.
static bool greet(const char *options) {
	char token[MAX_OPTION_BYTES];
	if (!options || strlen(options) >= sizeof token)
		return false;
	char *comma = strchr(strcpy(token, options), ',');
	if (!comma || !channel_open(comma + 1))
		return false;
	*comma = 0;
	channel_send(&(struct record){RECORD_HELLO, (uint64_t[]){WIRE_VERSION, getpid()}, 2, {token}});
	channel_flush();
	enum reception got;
	uint64_t began = now();
	do
		got = channel_receive(&first_command, LOOK_MS);
	while (got == NOTHING_YET && !channel_recorder_is_stopped() && now() - began < FIRST_COMMAND_MS * UINT64_C(1000000));
	if (got != RECEIVED)
		channel_close();
	return got == RECEIVED;
}

static int begin(JavaVM *loading, const char *options) {
	if (atomic_exchange(&is_busy, true))
		return ATTACH_BUSY;
	vm = loading;
	if (!greet(options)) {
		is_busy = false;
		return ATTACH_UNREACHABLE;
	}
	if (!make_environments()) {
		channel_close();
		is_busy = false;
		return ATTACH_UNSUPPORTED;
	}
	coverage_reset();
	const char *failure = allocations_begin();
	if (failure)
		channel_send(&(struct record){RECORD_FAILURE, NULL, 0, {failure}});
	return ATTACH_DONE;
}

// The JVM calls this for `record`. Under `run` the heap shim does, as soon as the JVM is created.
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *loading, char *options, void *reserved) {
	(void)reserved;
	JNIEnv *jni;
	if ((*loading)->GetEnv(loading, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)
		return ATTACH_UNSUPPORTED;
	int result = begin(loading, options);
	if (result == ATTACH_DONE)
		start(jni);
	return result;
}
