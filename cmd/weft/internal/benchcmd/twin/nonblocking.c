/* The nonblocking allreduce, as in bench/nonblocking.go. */
#include "twin.h"

enum { OVERLAP_TIME = 50000 };

static MPI_Request start_allreduce(struct trial *t)
{
	MPI_Request request;
	MPI_Iallreduce(t->outbox, t->inbox, t->terms, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
	return request;
}

static void waited_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0) {
		MPI_Request request = start_allreduce(t);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
}

struct result iallreduce(struct trial *t) { return measure_sums(t, 1, waited_rounds); }

static void tested_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0) {
		MPI_Request request = start_allreduce(t);
		for (int done = 0; !done;)
			MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	}
}

struct result iallreduce_tested(struct trial *t) { return measure_sums(t, 1, tested_rounds); }

static void overlapped_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0) {
		MPI_Request request = start_allreduce(t);
		compute(OVERLAP_TIME);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
}

struct result iallreduce_overlapped(struct trial *t) { return measure_sums(t, 1, overlapped_rounds); }

static void then_work_rounds(struct trial *t, int64_t rounds)
{
	while (rounds-- > 0) {
		MPI_Allreduce(t->outbox, t->inbox, t->terms, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		compute(OVERLAP_TIME);
	}
}

struct result allreduce_then_work(struct trial *t) { return measure_sums(t, 1, then_work_rounds); }
