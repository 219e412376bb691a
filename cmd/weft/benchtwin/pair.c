/* Pairs of ranks and the data that they exchange, as in bench/pair.go. */
#include <stdio.h>
#include <stdlib.h>

#include "twin.h"

enum { PAGE_BYTES = 4096 };

int partner(const struct trial *t)
{
	int half = t->ranks / 2;
	if (t->rank < half)
		return t->rank + half;
	return t->rank < 2 * half ? t->rank - half : MPI_PROC_NULL;
}

int leads(const struct trial *t) { return t->rank < t->ranks / 2; }

static unsigned char pattern(int i, int rank) { return ((uint32_t)i * 0x9e3779b1u >> 24) + rank; }

static void fill(unsigned char *buf, int size, int rank)
{
	for (int i = 0; i < size; i++)
		buf[i] = pattern(i, rank);
}

unsigned char *new_buffer(const struct trial *t)
{
	void *buf;
	if (posix_memalign(&buf, PAGE_BYTES, t->size > 0 ? t->size : 1) != 0)
		fail("no memory for a buffer");
	return buf;
}

unsigned char *new_outbox(const struct trial *t)
{
	unsigned char *buf = new_buffer(t);
	fill(buf, t->size, t->rank);
	return buf;
}

static int receives(const struct trial *t) { return t->inbox != NULL && partner(t) != MPI_PROC_NULL; }

static void spoil(const struct trial *t)
{
	if (receives(t))
		fill(t->inbox, t->size, partner(t) + 1);
}

static void check(const struct trial *t)
{
	if (!receives(t))
		return;
	for (int i = 0, from = partner(t); i < t->size; i++) {
		if (t->inbox[i] != pattern(i, from)) {
			char cause[96];
			snprintf(cause, sizeof cause, "byte %d from rank %d arrived as 0x%02x, not 0x%02x", i, from,
				 t->inbox[i], pattern(i, from));
			fail(cause);
		}
	}
}

static void sit_out(const struct trial *t, int64_t rounds) { (void)t, (void)rounds; }

/* Frees the trial's buffers afterwards. */
struct result measure_pair(struct trial *t, int operations, void (*run)(const struct trial *, int64_t))
{
	struct workload w = {operations, partner(t) == MPI_PROC_NULL ? sit_out : run, spoil, check};
	struct result r = measure(t, w);
	free(t->outbox);
	free(t->inbox);
	return r;
}
