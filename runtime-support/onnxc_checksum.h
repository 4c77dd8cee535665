/* The checksum of an external weights file. The compiler writes it into the
 * file's header, and the shim checks it. It finds damage, and is no signature.
 *
 * The shim links nothing but libc, so it cannot take a hash from a library. */
#ifndef ONNXC_CHECKSUM_H
#define ONNXC_CHECKSUM_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* In the header, this precedes the checksum's 16 hexadecimal digits. */
#define ONNXC_CHECKSUM_KEY "\"checksum\":\""

/* The checksum of `count` words of 8 bytes, of which the first is word number
 * `first` of the data. That of all the data is the sum of those of its parts.
 *
 * Each word is scrambled with its number, by SplitMix64's steps. They can be
 * undone, so any change within one word changes the sum. */
static inline uint64_t onnxc_checksum(const char *words, uint64_t first,
                                      size_t count) {
  uint64_t sum = 0;
  for (size_t i = 0; i < count; ++i) {
    uint64_t x = 0;
    memcpy(&x, words + i * sizeof x, sizeof x);
    x += (first + i + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    sum += x ^ (x >> 31);
  }
  return sum;
}

/* Whether a safetensors file states a checksum that its data does not have.
 * Any other fault is found by the model, which knows its file's header. */
static inline int onnxc_is_damaged(const void *file, size_t bytes) {
  enum { DIGITS = 16, KEY_BYTES = sizeof ONNXC_CHECKSUM_KEY - 1 };
  uint64_t length = 0;
  if (bytes < sizeof length)
    return 0;
  memcpy(&length, file, sizeof length);
  if (length > bytes - sizeof length)
    return 0;
  const char *header = (const char *)file + sizeof length;
  size_t words = (bytes - sizeof length - (size_t)length) / sizeof(uint64_t);
  for (size_t at = 0; at + KEY_BYTES + DIGITS <= length; ++at) {
    if (memcmp(header + at, ONNXC_CHECKSUM_KEY, KEY_BYTES) != 0)
      continue;
    char digits[DIGITS + 1] = "";
    memcpy(digits, header + at + KEY_BYTES, DIGITS);
    return strtoull(digits, NULL, 16) !=
           onnxc_checksum(header + length, 0, words);
  }
  return 0;
}

#endif /* ONNXC_CHECKSUM_H */
