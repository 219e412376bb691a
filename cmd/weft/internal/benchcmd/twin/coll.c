/* The barrier, and the broadcast that ends in one, as in bench/coll.go. */
#include "twin.h"

enum { ROOT = 0 };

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
