/* Pairs of ranks, as in bench/pair.go. */
#include "twin.h"

int partner(const struct trial *t)
{
	int half = t->ranks / 2;
	if (t->rank < half)
		return t->rank + half;
	return t->rank < 2 * half ? t->rank - half : MPI_PROC_NULL;
}

int leads(const struct trial *t) { return t->rank < t->ranks / 2; }

static int receives(const struct trial *t) { return t->inbox != NULL && partner(t) != MPI_PROC_NULL; }

static void spoil_inbox(struct trial *t)
{
	if (receives(t))
		spoil(t->inbox, t->size, 0, partner(t));
}

static void check_inbox(struct trial *t)
{
	if (receives(t))
		verify(t->inbox, t->size, 0, partner(t));
}

static void sit_out(struct trial *t, int64_t rounds) { (void)t, (void)rounds; }

struct workload pair_workload(const struct trial *t, int operations, void (*run)(struct trial *, int64_t))
{
	return (struct workload){operations, partner(t) == MPI_PROC_NULL ? sit_out : run, spoil_inbox, check_inbox};
}

struct result measure_pair(struct trial *t, int operations, void (*run)(struct trial *, int64_t))
{
	return measure(t, pair_workload(t, operations, run));
}
