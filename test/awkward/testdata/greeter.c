/* Prints its first argument. It includes no header, so that it builds for any processor. */
int printf(const char *format, ...);

int main(int count, char **words)
{
	return printf("hello %s\n", count > 1 ? words[1] : "") < 0;
}
