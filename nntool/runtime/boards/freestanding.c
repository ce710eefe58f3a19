/* The two functions that a compiler may call of its own accord, for programs with no C library. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias)) word;

void *memcpy(void *restrict destination, const void *restrict source, size_t bytes)
{
    unsigned char *to = destination;
    const unsigned char *from = source;
    if (((uintptr_t)to ^ (uintptr_t)from) % sizeof(word) == 0) {
        for (; bytes && (uintptr_t)to % sizeof(word); bytes--)
            *to++ = *from++;
        for (; bytes >= sizeof(word); bytes -= sizeof(word), to += sizeof(word), from += sizeof(word))
            *(word *)to = *(const word *)from;
    }
    while (bytes--)
        *to++ = *from++;
    return destination;
}

void *memset(void *destination, int value, size_t bytes)
{
    unsigned char *to = destination;
    const unsigned char byte = (unsigned char)value;
    for (; bytes && (uintptr_t)to % sizeof(word); bytes--)
        *to++ = byte;
    for (; bytes >= sizeof(word); bytes -= sizeof(word), to += sizeof(word))
        *(word *)to = byte * 0x01010101u;
    while (bytes--)
        *to++ = byte;
    return destination;
}
