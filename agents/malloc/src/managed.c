#include "managed.h"

#include "ring.h"
#include "session.h"
#include "tables.h"

/* Sampling sees fewer frames, and a smaller part of the table touches fewer pages. */
enum { SAMPLED_KEYS = 1 << 14 };

uint64_t managed_key(uint64_t identity)
{
	return hash_word(session.seed, identity) | MANAGED_KEY_BIT;
}

/* Keys share the table of the stacks that were sent. One that falls out is sent again. */
static size_t index_of(uint64_t key)
{
	return key >> 32 & (least(tables.sent_count, session.interval ? SAMPLED_KEYS : UINT32_MAX) - 1);
}

bool managed_is_sent(uint64_t key)
{
	return load(&tables.sent[index_of(key)]) == key || load(&tables.sent[index_of(key) ^ 1]) == key;
}

void managed_note_sent(uint64_t key)
{
	size_t index = index_of(key);

	if (load(&tables.sent[index]))
		store(&tables.sent[index ^ 1], load(&tables.sent[index]));
	store(&tables.sent[index], key);
}

bool managed_send(uint64_t key, uint32_t depth, const struct managed_name *name, uint32_t line)
{
	return ring_publish_payload(EVENT_FRAME, (uint64_t)depth << 32 | line, key, BYTES(name->text, name->length),
				    NO_BYTES);
}
