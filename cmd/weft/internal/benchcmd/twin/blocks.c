/* The collectives that move data unchanged, as in bench/blocks.go. */
#include <string.h>

#include "twin.h"

static void new_blocks(struct trial *t, enum addressing sent)
{
	if ((size_t)t->size > SIZE_MAX / t->ranks)
		fail("a block for each rank does not fit in memory");
	size_t size = t->size;
	t->offset = sent == ONE_FOR_EACH ? t->rank * size : 0;
	t->outbox = new_outbox(sent == ONE_FOR_EACH ? t->ranks * size : size, t->rank);
	t->inbox = new_buffer(t->ranks * size);
}

static void spoil_blocks(struct trial *t)
{
	for (int from = 0; from < t->ranks; from++)
		spoil(block(t, from), t->size, t->offset, from);
}

static void check_blocks(struct trial *t)
{
	for (int from = 0; from < t->ranks; from++)
		verify(block(t, from), t->size, t->offset, from);
}

struct result measure_blocks(struct trial *t, enum addressing sent, int operations, void (*run)(struct trial *, int64_t))
{
	new_blocks(t, sent);
	return measure(t, (struct workload){operations, run, spoil_blocks, check_blocks});
}

static void bcast_roots_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		for (int root = 0; root < t->ranks; root++)
			MPI_Bcast(block(t, root), t->size, MPI_BYTE, root, MPI_COMM_WORLD);
}

static void spoil_other_blocks(struct trial *t)
{
	spoil_blocks(t);
	memcpy(block(t, t->rank), t->outbox, t->size);
}

struct result bcast_roots(struct trial *t)
{
	new_blocks(t, SAME_FOR_ALL);
	return measure(t, (struct workload){t->ranks, bcast_roots_rounds, spoil_other_blocks, check_blocks});
}

static void gather_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		for (int root = 0; root < t->ranks; root++)
			MPI_Gather(t->outbox, t->size, MPI_BYTE, t->inbox, t->size, MPI_BYTE, root, MPI_COMM_WORLD);
}

struct result gather(struct trial *t) { return measure_blocks(t, SAME_FOR_ALL, t->ranks, gather_rounds); }

static void scatter_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		for (int root = 0; root < t->ranks; root++)
			MPI_Scatter(t->outbox, t->size, MPI_BYTE, block(t, root), t->size, MPI_BYTE, root, MPI_COMM_WORLD);
}

struct result scatter(struct trial *t) { return measure_blocks(t, ONE_FOR_EACH, t->ranks, scatter_rounds); }

static void allgather_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Allgather(t->outbox, t->size, MPI_BYTE, t->inbox, t->size, MPI_BYTE, MPI_COMM_WORLD);
}

struct result allgather(struct trial *t) { return measure_blocks(t, SAME_FOR_ALL, 1, allgather_rounds); }

static void alltoall_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Alltoall(t->outbox, t->size, MPI_BYTE, t->inbox, t->size, MPI_BYTE, MPI_COMM_WORLD);
}

struct result alltoall(struct trial *t) { return measure_blocks(t, ONE_FOR_EACH, 1, alltoall_rounds); }
