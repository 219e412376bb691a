/* The uneven collectives, as in bench/uneven.go. */
#include "twin.h"

static struct result measure_parts(struct trial *t, enum addressing sent, int operations, void (*run)(struct trial *, int64_t))
{
	new_counts(t, t->size);
	return measure_blocks(t, sent, operations, run);
}

static void gatherv_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		for (int root = 0; root < t->ranks; root++)
			MPI_Gatherv(t->outbox, t->size, MPI_BYTE, t->inbox, t->counts, t->starts, MPI_BYTE, root, MPI_COMM_WORLD);
}

struct result gatherv(struct trial *t) { return measure_parts(t, SAME_FOR_ALL, t->ranks, gatherv_rounds); }

static void scatterv_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		for (int root = 0; root < t->ranks; root++)
			MPI_Scatterv(t->outbox, t->counts, t->starts, MPI_BYTE, block(t, root), t->size, MPI_BYTE, root, MPI_COMM_WORLD);
}

struct result scatterv(struct trial *t) { return measure_parts(t, ONE_FOR_EACH, t->ranks, scatterv_rounds); }

static void allgatherv_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Allgatherv(t->outbox, t->size, MPI_BYTE, t->inbox, t->counts, t->starts, MPI_BYTE, MPI_COMM_WORLD);
}

struct result allgatherv(struct trial *t) { return measure_parts(t, SAME_FOR_ALL, 1, allgatherv_rounds); }

static void alltoallv_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Alltoallv(t->outbox, t->counts, t->starts, MPI_BYTE, t->inbox, t->counts, t->starts, MPI_BYTE, MPI_COMM_WORLD);
}

struct result alltoallv(struct trial *t) { return measure_parts(t, ONE_FOR_EACH, 1, alltoallv_rounds); }
