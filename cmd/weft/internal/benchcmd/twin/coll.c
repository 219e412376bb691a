/* The collective benchmarks, as in bench/coll.go. */
#include "twin.h"

enum { ROOT = 0 };

static int count(const struct trial *t) { return (t->size + 7) / 8; }

static void allreduce_rounds(struct trial *t, int64_t rounds)
{
	int n = count(t);
	while (rounds-- > 0)
		MPI_Allreduce(t->outbox, t->inbox, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void spoil_sums(struct trial *t)
{
	double *sums = t->inbox;
	for (int i = 0; i < count(t); i++)
		sums[i] = -1;
}

static void check_sums(struct trial *t) { verify_sums(t->inbox, count(t), t->ranks); }

struct result allreduce(struct trial *t)
{
	double *terms = new_buffer(count(t) * sizeof *terms);
	for (int i = 0; i < count(t); i++)
		terms[i] = pattern(i, t->rank);
	t->outbox = terms;
	t->inbox = new_buffer(count(t) * sizeof *terms);
	return measure(t, (struct workload){1, allreduce_rounds, spoil_sums, check_sums});
}

static void bcast_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0) {
		MPI_Bcast(t->inbox, t->size, MPI_BYTE, ROOT, MPI_COMM_WORLD);
		MPI_Barrier(MPI_COMM_WORLD);
	}
}

static void spoil_copy(struct trial *t)
{
	if (t->rank != ROOT)
		spoil(t->inbox, t->size, 0, ROOT);
}

static void check_copy(struct trial *t) { verify(t->inbox, t->size, 0, ROOT); }

struct result bcast(struct trial *t)
{
	t->inbox = new_outbox(t->size, ROOT);
	return measure(t, (struct workload){1, bcast_rounds, spoil_copy, check_copy});
}

static void barrier_rounds(struct trial *t, int64_t rounds)
{
	(void)t;
	while (rounds-- > 0)
		MPI_Barrier(MPI_COMM_WORLD);
}

static void no_data(struct trial *t) { (void)t; }

struct result barrier(struct trial *t) { return measure(t, (struct workload){1, barrier_rounds, no_data, no_data}); }

static void alltoall_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Alltoall(t->outbox, t->size, MPI_BYTE, t->inbox, t->size, MPI_BYTE, MPI_COMM_WORLD);
}

static size_t blocks(const struct trial *t, int n) { return (size_t)n * t->size; }

static unsigned char *block(const struct trial *t, int from) { return (unsigned char *)t->inbox + blocks(t, from); }

static void spoil_blocks(struct trial *t)
{
	for (int from = 0; from < t->ranks; from++)
		spoil(block(t, from), t->size, blocks(t, t->rank), from);
}

static void check_blocks(struct trial *t)
{
	for (int from = 0; from < t->ranks; from++)
		verify(block(t, from), t->size, blocks(t, t->rank), from);
}

struct result alltoall(struct trial *t)
{
	if ((size_t)t->size > SIZE_MAX / t->ranks)
		fail("a block for each rank does not fit in memory");
	t->outbox = new_outbox(blocks(t, t->ranks), t->rank);
	t->inbox = new_buffer(blocks(t, t->ranks));
	return measure(t, (struct workload){1, alltoall_rounds, spoil_blocks, check_blocks});
}
