#include "families.h"

/* Each text is a list of words, with a space after each. */
struct names {
	const char *prefixes; /* of its entry points */
	/* How the names start of an internal function, and of a public one that no library would ask for. */
	const char *proofs;
	const char *inner; /* how they start after a prefix */
	const char *own;   /* a part of the name */
	const char *entries[SHAPE_COUNT];
};

/* Any allocator may define these, with or without its prefix. */
static const char *const standard[SHAPE_COUNT] = {
	[ALLOCATES_A] = "malloc valloc pvalloc ",
	[ALLOCATES_B] = "memalign aligned_alloc ",
	[ALLOCATES_A_TIMES_B] = "calloc ",
	[ALLOCATES_C_INTO_A] = "posix_memalign ",
	[REALLOCATES_B] = "realloc ",
	[REALLOCATES_B_TIMES_C] = "reallocarray ",
	[REALLOCATES_B_OR_FREES] = "reallocf ",
	[FREES] = "free cfree vfree free_sized free_aligned_sized ",
};

static const struct names families[FAMILY_COUNT] = {
	[JEMALLOC] = {
		.prefixes = "je_ _rjem_ _rjem_je_ ",
		.proofs = "malloc_init_hard mallctlbymib je_mallctlbymib _rjem_mallctlbymib ",
		.inner = "malloc_default free_default sdallocx_default ",
		.own = "sdallocx_noflags fallback_impl ",
		/* Those with usize are in Redis's copy. */
		.entries = {
			[ALLOCATES_A] = "mallocx malloc_with_usize ",
			[ALLOCATES_A_TIMES_B] = "calloc_with_usize ",
			[REALLOCATES_B] = "rallocx realloc_with_usize ",
			[RESIZES_B] = "xallocx ",
			[FREES] = "dallocx sdallocx free_with_usize ",
		},
	},
	[MIMALLOC] = {
		.prefixes = "mi_ _mi_ ",
		.proofs = "_mi_malloc_generic _Z18_mi_malloc_generic mi_free_size_aligned ",
		.inner = "malloc_generic free_generic ",
		.own = "mi_ ",
		.entries = {
			[ALLOCATES_A] = "malloc_small zalloc zalloc_small malloc_aligned malloc_aligned_at "
					"zalloc_aligned zalloc_aligned_at umalloc umalloc_small uzalloc_small "
					"umalloc_aligned uzalloc_aligned new new_nothrow new_aligned "
					"new_aligned_nothrow ",
			[ALLOCATES_A_TIMES_B] = "mallocn calloc_aligned calloc_aligned_at ucalloc new_n ",
			[ALLOCATES_TEXT] = "strdup strndup ",
			[REALLOCATES_B] = "realloc_aligned realloc_aligned_at rezalloc rezalloc_aligned "
					  "rezalloc_aligned_at urealloc new_realloc ",
			[REALLOCATES_B_TIMES_C] = "reallocn recalloc recalloc_aligned recalloc_aligned_at "
						  "aligned_recalloc aligned_offset_recalloc new_reallocn ",
			[FREES] = "free_size free_aligned free_size_aligned free_small ufree ",
		},
	},
	[TCMALLOC] = {
		.prefixes = "tc_ _ZN8tcmalloc11ThreadCache ",
		.proofs = "_Z20TCMalloc_SystemAlloc tc_deletearray_nothrow ",
		.inner = "11ListTooLong 21FetchFromCentralCache ",
		.own = "tcmalloc TCMalloc tc_ retry_malloc retry_do_memalign do_malloc do_free do_memalign do_realloc ",
		.entries = {
			[ALLOCATES_A] = "malloc_skip_new_handler new new_nothrow new_aligned new_aligned_nothrow "
					"newarray newarray_nothrow newarray_aligned newarray_aligned_nothrow ",
			[FREES] = "delete delete_sized delete_nothrow delete_aligned delete_sized_aligned "
				  "delete_aligned_nothrow deletearray deletearray_sized deletearray_nothrow "
				  "deletearray_aligned deletearray_sized_aligned deletearray_aligned_nothrow ",
		},
	},
};

/* The entry points that go without a prefix in each family. The others' names could be the program's own. */
static const char *const bare[FAMILY_COUNT] = {
	[JEMALLOC] = "mallocx rallocx xallocx dallocx sdallocx ",
	[MIMALLOC] = "strdup strndup ",
};

#define EACH_FAMILY(family, present)                                \
	for (enum family family = 0; family < FAMILY_COUNT; family++) \
		if ((present) >> family & 1)

/* Takes the first word from a list. Returns what follows it in text, or NULL if text does not start with it. */
static const char *after_word(const char **list, const char *text)
{
	for (; **list != ' '; ++*list)
		text = text && *text == **list ? text + 1 : NULL;
	++*list;
	return text;
}

static bool starts_with_any(const char *text, const char *list)
{
	while (*list)
		if (after_word(&list, text))
			return true;
	return false;
}

/* A compiler adds a suffix that starts with a dot to a function that it has renamed, or else changed. */
enum suffix { AT_MOST_RENAMED, CHANGED };

static enum suffix suffix_kind(const char *suffix)
{
	const bool is_renamed = starts_with_any(suffix, ".lto_priv. .llvm. .localalias ");

	return !*suffix || (is_renamed && !text_holds(suffix, ".cold")) ? AT_MOST_RENAMED : CHANGED;
}

static bool is_among(const char *name, const char *list, enum suffix wanted)
{
	while (list && *list) {
		const char *rest = after_word(&list, name);

		if (rest && (!*rest || *rest == '.'))
			return suffix_kind(rest) == wanted;
	}
	return false;
}

static enum shape shape_in(const char *const *lists, const char *name, enum suffix suffix)
{
	enum shape shape = 0;

	while (shape < SHAPE_COUNT && !is_among(name, lists[shape], suffix))
		shape++;
	return shape;
}

static enum shape operator_shape(const char *name, enum suffix suffix)
{
	const char *forms = " RKSt9nothrow_t St11align_val_t St11align_val_tRKSt9nothrow_t m mSt11align_val_t ";

	if (starts_with_any(name, "_Znwm _Znam ") && is_among(name + sizeof("_Znwm") - 1, forms, suffix))
		return ALLOCATES_A;
	if (starts_with_any(name, "_ZdlPv _ZdaPv ") && is_among(name + sizeof("_ZdlPv") - 1, forms, suffix))
		return FREES;
	return SHAPE_COUNT;
}

static enum shape find_shape(family_set present, const char *name, enum suffix suffix)
{
	enum shape shape = name[0] == '_' ? operator_shape(name, suffix) : shape_in(standard, name, suffix);

	EACH_FAMILY(family, present) {
		if (is_among(name, bare[family], suffix))
			return shape_in(families[family].entries, name, suffix);
		for (const char *prefixes = families[family].prefixes; *prefixes;) {
			const char *rest = after_word(&prefixes, name);

			/* mimalloc's internal functions have the public ones' names, after an underscore. */
			if (rest && !text_after(name, "_mi_"))
				shape = least(shape, least(shape_in(standard, rest, suffix),
							   shape_in(families[family].entries, rest, suffix)));
		}
	}
	return shape;
}

family_set families_proven_by(const char *name)
{
	family_set proven = 0;

	/* This is asked of every function in the program, and few pass these tests. */
	if (text_after(name, "_ZN") || !starts_with_any(name, "mall mi_f _mi_ _Z18 _Z20 je_m _rjem_m tc_d "))
		return 0;
	EACH_FAMILY(family, ~0u)
		proven |= starts_with_any(name, families[family].proofs) << family;
	return proven;
}

bool families_is_supplier(const char *name)
{
	return starts_with_any(name, "_ZN16SbrkSysAllocator5Alloc _ZN16MmapSysAllocator5Alloc ");
}

/* Most of a C++ program's names are nested. */
bool families_may_know(const char *name)
{
	return !text_after(name, "_ZN") || text_after(name, "_ZN8tcmalloc") || families_is_supplier(name);
}

enum shape families_shape(family_set present, const char *name)
{
	return find_shape(present, name, AT_MOST_RENAMED);
}

bool families_ends_in_inner(family_set present, const char *name)
{
	/* All of tcmalloc shares the functions that its free ends in. */
	return !(present >> TCMALLOC & 1) && is_among(name, "free je_free _rjem_free mi_free ", AT_MOST_RENAMED);
}

bool families_is_inner(family_set present, const char *name)
{
	EACH_FAMILY(family, present) {
		for (const char *prefixes = families[family].prefixes; *prefixes;) {
			const char *rest = after_word(&prefixes, name);

			if (rest && starts_with_any(rest, families[family].inner))
				return true;
		}
	}
	return find_shape(present, name, CHANGED) != SHAPE_COUNT;
}

bool families_is_own(family_set present, const char *name)
{
	EACH_FAMILY(family, present)
		for (const char *rest = name; *rest; rest++)
			if (starts_with_any(rest, families[family].own))
				return true;
	return find_shape(present, name, CHANGED) != SHAPE_COUNT;
}
