/* ---- Fields. Each is written after the words that lead up to it. ---- */

/* Unicode reserves these noncharacters for a program's own use. They never leave the process. */
static const char mcs_private_mark[] = "\xEF\xB7\x90", mcs_quoted_slash[] = "\xEF\xB7\x91";
enum { MCS_MARK_BYTES = 3 };

static void mcs_put(mcs_buffer *out, const char *words)
{
	mcs_append(out, words, strlen(words));
}

/* Returns how many digits it wrote. */
static size_t mcs_format(char *digits, uint64_t value)
{
	size_t count = 1;
	for (uint64_t rest = value; rest >= 10; rest /= 10)
		count++;
	for (size_t i = count; i--; value /= 10)
		digits[i] = (char)('0' + value % 10);
	return count;
}

static void mcs_put_unsigned(mcs_buffer *out, const char *words, uint64_t value)
{
	char digits[MCS_MAX_DIGITS];
	mcs_put(out, words);
	mcs_append(out, digits, mcs_format(digits, value));
}

static void mcs_put_signed(mcs_buffer *out, const char *words, int64_t value)
{
	mcs_put(out, words);
	mcs_put_unsigned(out, value < 0 ? "-" : "", value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static void mcs_escape(mcs_buffer *out, const char *text, size_t length)
{
	const char *mark = strstr(text, mcs_private_mark), *end = text + length;
	if (mark && mark < end)
		mcs_put(out, "!");
	while (text < end) {
		unsigned char byte = (unsigned char)*text;
		if (strncmp(text, mcs_private_mark, MCS_MARK_BYTES) == 0) {
			text += MCS_MARK_BYTES;
		} else if (strncmp(text, mcs_quoted_slash, MCS_MARK_BYTES) == 0) {
			mcs_put(out, "%2F");
			text += MCS_MARK_BYTES;
		} else if (byte <= ' ' || byte == '%' || byte == '!') {
			const char hex[] = "0123456789ABCDEF", escaped[] = { '%', hex[byte >> 4], hex[byte & 15] };
			mcs_append(out, escaped, sizeof escaped);
			text++;
		} else {
			mcs_append(out, text++, 1);
		}
	}
}

static void mcs_put_text(mcs_buffer *out, const char *words, const char *text)
{
	size_t length = text ? strlen(text) : 0;
	mcs_put(out, words);
	if (length)
		mcs_escape(out, text, length < MCS_MAX_TEXT ? length : (size_t)MCS_MAX_TEXT);
}

char *memcensus_private(char *buffer, size_t size, const char *text)
{
	size_t length = 0;
	if (size > MCS_MARK_BYTES) {
		memcpy(buffer, mcs_private_mark, length = MCS_MARK_BYTES);
		for (; text && *text; text++) {
			size_t needed = *text == '/' ? MCS_MARK_BYTES : 1;
			if (length + needed >= size)
				break;
			memcpy(buffer + length, *text == '/' ? mcs_quoted_slash : text, needed);
			length += needed;
		}
	}
	if (size)
		buffer[length] = '\0';
	return buffer;
}
