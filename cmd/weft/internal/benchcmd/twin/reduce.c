/* The collectives that add, as in bench/reduce.go. */
#include "twin.h"

enum { SCANS_PER_ROUND = 64 };

static void new_reduction(struct trial *t, int blocks)
{
	t->terms = (t->size + 7) / 8;
	t->contributors = t->ranks;
	if ((size_t)t->terms > SIZE_MAX / sizeof(double) / blocks)
		fail("a block for each rank does not fit in memory");
	size_t count = (size_t)blocks * t->terms;
	double *terms = new_buffer(count * sizeof *terms);
	for (size_t i = 0; i < count; i++)
		terms[i] = pattern(i, t->rank);
	t->outbox = terms;
	t->inbox = new_buffer(t->terms * sizeof *terms);
}

static void spoil_sums(struct trial *t)
{
	double *sums = t->inbox;
	for (int i = 0; i < t->terms; i++)
		sums[i] = -1;
}

static void check_sums(struct trial *t)
{
	if (t->contributors > 0)
		verify_sums(t->inbox, t->terms, t->offset, t->contributors);
}

struct result measure_sums(struct trial *t, int operations, void (*run)(struct trial *, int64_t))
{
	new_reduction(t, 1);
	return measure(t, (struct workload){operations, run, spoil_sums, check_sums});
}

static void allreduce_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Allreduce(t->outbox, t->inbox, t->terms, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

struct result allreduce(struct trial *t) { return measure_sums(t, 1, allreduce_rounds); }

static void reduce_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		for (int root = 0; root < t->ranks; root++)
			MPI_Reduce(t->outbox, t->inbox, t->terms, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
}

struct result reduce(struct trial *t) { return measure_sums(t, t->ranks, reduce_rounds); }

static void reduce_scatter_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0)
		MPI_Reduce_scatter(t->outbox, t->inbox, t->counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

struct result reduce_scatter(struct trial *t)
{
	new_reduction(t, t->ranks);
	new_counts(t, t->terms);
	t->offset = (size_t)t->rank * t->terms;
	return measure(t, (struct workload){1, reduce_scatter_rounds, spoil_sums, check_sums});
}

static void scans(struct trial *t, int64_t rounds, int (*call)(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm))
{
	while (rounds-- > 0) {
		for (int i = 0; i < SCANS_PER_ROUND; i++)
			call(t->outbox, t->inbox, t->terms, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		MPI_Barrier(MPI_COMM_WORLD);
	}
}

static void scan_rounds(struct trial *t, int64_t rounds) { scans(t, rounds, MPI_Scan); }
static void exscan_rounds(struct trial *t, int64_t rounds) { scans(t, rounds, MPI_Exscan); }

static struct result measure_scans(struct trial *t, int contributors, void (*run)(struct trial *, int64_t))
{
	new_reduction(t, 1);
	t->contributors = contributors;
	return measure(t, (struct workload){SCANS_PER_ROUND, run, spoil_sums, check_sums});
}

struct result scan(struct trial *t) { return measure_scans(t, t->rank + 1, scan_rounds); }
struct result exscan(struct trial *t) { return measure_scans(t, t->rank, exscan_rounds); }
