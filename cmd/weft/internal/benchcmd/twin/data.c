/* Buffers and the data in them, as in bench/data.go. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "twin.h"

enum { PAGE_BYTES = 4096 };

void *new_buffer(size_t size)
{
	void *buf;
	if (posix_memalign(&buf, PAGE_BYTES, size > 0 ? size : 1) != 0)
		fail("no memory for a buffer");
	return buf;
}

unsigned char pattern(size_t i, int rank) { return ((uint32_t)i * 0x9e3779b1u >> 24) + rank; }

void fill(unsigned char *buf, size_t size, size_t offset, int rank)
{
	for (size_t i = 0; i < size; i++)
		buf[i] = pattern(offset + i, rank);
}

unsigned char *new_outbox(size_t size, int rank)
{
	unsigned char *buf = new_buffer(size);
	fill(buf, size, 0, rank);
	return buf;
}

/* Gives each rank a part of count elements, one after another. */
void new_counts(struct trial *t, int count)
{
	if (count > INT_MAX / t->ranks)
		fail("a part for each rank is more than MPI can count");
	t->counts = new_buffer(2 * sizeof(int) * t->ranks);
	t->starts = t->counts + t->ranks;
	for (int rank = 0; rank < t->ranks; rank++) {
		t->counts[rank] = count;
		t->starts[rank] = rank * count;
	}
}

void spoil(unsigned char *buf, size_t size, size_t offset, int from) { fill(buf, size, offset, from + 1); }

void verify(const unsigned char *buf, size_t size, size_t offset, int from)
{
	for (size_t i = 0; i < size; i++) {
		if (buf[i] != pattern(offset + i, from)) {
			char cause[96];
			snprintf(cause, sizeof cause, "byte %zu from rank %d arrived as 0x%02x, not 0x%02x", i, from, buf[i],
				 pattern(offset + i, from));
			fail(cause);
		}
	}
}

void verify_sums(const double *sums, int count, size_t offset, int ranks)
{
	for (int i = 0; i < count; i++) {
		double want = 0;
		for (int rank = 0; rank < ranks; rank++)
			want += pattern(offset + i, rank);
		if (sums[i] != want) {
			char cause[96];
			snprintf(cause, sizeof cause, "sum %d arrived as %g, not %g", i, sums[i], want);
			fail(cause);
		}
	}
}
