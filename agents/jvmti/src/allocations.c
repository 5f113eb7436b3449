// Sampled objects from their allocation to their end, and the pauses that free them.
#include <stdatomic.h>

#include "agent.h"

enum { PAUSE_SLOTS = 1024 };

static const jvmtiCapabilities sampling = {.can_generate_sampled_object_alloc_events = 1};

static _Atomic int64_t interval = INTERVAL_OFF;
// Tags are never used twice, so a later recorder cannot mistake an earlier one's objects.
static _Atomic jlong last_tag;
static _Atomic uint64_t seen_in_full;

// Pauses wait here, so that a collection never waits for the channel.
static _Atomic uint64_t pause_starts[PAUSE_SLOTS], pause_ends[PAUSE_SLOTS];
static _Atomic uint64_t pause_count, pauses_sent, pauses_caught_up, last_pause_end;

bool is_tracking(void) { return interval != INTERVAL_OFF; }

uint64_t allocations_seen_in_full(void) { return seen_in_full; }

static void JNICALL on_allocation(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
	(void)thread;
	int64_t mode = interval;
	jlong tag = ++last_tag;
	if (mode == INTERVAL_OFF || (*env)->SetTag(env, object, tag) != JVMTI_ERROR_NONE)
		return;
	if (mode == 0)
		seen_in_full += size;
	uint64_t words[OBJECT_WORDS] = {[AT_ID] = tag, [AT_STACK] = describe_stack(jni, NULL, 0), [AT_SIZE] = size, [AT_MODE] = mode};
	describe_object(words, jni, object, class);
	channel_send(&(struct record){RECORD_ALLOCATE, words, COUNT(words), {NULL}});
}

static void JNICALL on_free(jvmtiEnv *env, jlong tag) {
	(void)env;
	uint64_t words[] = {last_pause_end, tag};
	channel_send(&(struct record){RECORD_FREE, words, COUNT(words), {NULL}});
}

static void JNICALL on_pause_start(jvmtiEnv *env) {
	(void)env;
	pause_starts[pause_count % PAUSE_SLOTS] = last_pause_end = now(); // older JVMs free within the pause
}

static void JNICALL on_pause_end(jvmtiEnv *env) {
	(void)env;
	pause_ends[pause_count % PAUSE_SLOTS] = last_pause_end = now();
	pause_count++;
}

void allocations_send_pauses(void) {
	uint64_t end = pause_count, next = pauses_sent;
	if (!atomic_compare_exchange_strong(&pauses_sent, &next, end > next ? end : next))
		return;
	for (; next < end; next++) {
		uint64_t words[] = {pause_starts[next % PAUSE_SLOTS], pause_ends[next % PAUSE_SLOTS]};
		if (pause_count - next < PAUSE_SLOTS)
			channel_send(&(struct record){RECORD_PAUSE, words, COUNT(words), {NULL}});
	}
}

void allocations_set_callbacks(jvmtiEventCallbacks *callbacks) {
	callbacks->SampledObjectAlloc = on_allocation;
	callbacks->ObjectFree = on_free;
	callbacks->GarbageCollectionStart = on_pause_start;
	callbacks->GarbageCollectionFinish = on_pause_end;
}

static void set_event(jvmtiEvent event, bool on) {
	(*jvmti)->SetEventNotificationMode(jvmti, on ? JVMTI_ENABLE : JVMTI_DISABLE, event, NULL);
}

static void follow_collections(bool on) {
	set_event(JVMTI_EVENT_OBJECT_FREE, on);
	set_event(JVMTI_EVENT_GARBAGE_COLLECTION_START, on);
	set_event(JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, on);
}

const char *allocations_begin(void) {
	seen_in_full = 0;
	follow_collections(true);
	if ((*jvmti)->AddCapabilities(jvmti, &sampling) != JVMTI_ERROR_NONE)
		return "the JVM's allocation sampler is taken by another profiler, or it is older than JDK 11";
	return NULL;
}

void allocations_set_interval(int64_t wanted) {
	if (wanted > INT32_MAX)
		wanted = INT32_MAX;
	if (wanted == interval)
		return;
	jvmtiCapabilities held = {0};
	(*jvmti)->GetCapabilities(jvmti, &held);
	// An older JVM's table of functions ends before this one.
	if (wanted != INTERVAL_OFF && held.can_generate_sampled_object_alloc_events)
		(*jvmti)->SetHeapSamplingInterval(jvmti, wanted);
	interval = wanted;
	set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, wanted != INTERVAL_OFF);
}

// HotSpot reports frees some time after a collection, or when the event is set again.
void allocations_catch_up(void) {
	uint64_t count = pause_count;
	if (atomic_exchange(&pauses_caught_up, count) != count)
		set_event(JVMTI_EVENT_OBJECT_FREE, true);
}

void allocations_end(void) {
	allocations_set_interval(INTERVAL_OFF);
	follow_collections(false);
	pauses_sent = pause_count;
	(*jvmti)->RelinquishCapabilities(jvmti, &sampling); // only one agent can have it
}
