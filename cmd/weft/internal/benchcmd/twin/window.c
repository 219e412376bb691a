/* Windows, their lock epoch and the sum checker, as in bench/window.go. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "twin.h"

enum { LINE_BYTES = 64 };

/* Each part is whole cache lines, since MPICH 4.0 can miss an allocated part of another length. */
void new_window(struct trial *t, size_t size)
{
	size = (size / LINE_BYTES + 1) * LINE_BYTES;
	if (t->kind == ALLOCATED) {
		MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &t->part, &t->window);
	} else {
		t->part = new_buffer(size);
		MPI_Win_create(t->part, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &t->window);
	}
}

void free_window(struct trial *t)
{
	MPI_Win_free(&t->window);
	if (t->kind == CREATED)
		free(t->part);
}

/* In MPI a message does not order a rank's loads and stores against remote ones. Its own lock does. */
void *lock_part(const struct trial *t)
{
	MPI_Win_lock(MPI_LOCK_SHARED, t->rank, 0, t->window);
	return t->part;
}

void unlock_part(const struct trial *t) { MPI_Win_unlock(t->rank, t->window); }

int is_target(const struct trial *t) { return !leads(t) && partner(t) != MPI_PROC_NULL; }

struct result measure_locked(struct trial *t, struct workload w)
{
	if (leads(t))
		MPI_Win_lock(MPI_LOCK_SHARED, partner(t), 0, t->window);
	struct result r = measure(t, w);
	if (leads(t))
		MPI_Win_unlock(partner(t), t->window);
	free_window(t);
	return r;
}

static void reset_sums(struct trial *t)
{
	t->rounds = 0;
	if (!is_target(t))
		return;
	int64_t *sums = lock_part(t);
	for (int i = 0; i < t->terms; i++)
		sums[i] = 0;
	unlock_part(t);
}

static void check_sums(struct trial *t)
{
	if (!is_target(t))
		return;
	const int64_t *sums = lock_part(t), *terms = t->outbox;
	for (int i = 0; i < t->terms; i++) {
		if (sums[i] != t->rounds * terms[i]) {
			char cause[128];
			snprintf(cause, sizeof cause, "sum %d is %" PRId64 " after %" PRId64 " rounds, not %" PRId64, i, sums[i],
				 t->rounds, t->rounds * terms[i]);
			fail(cause);
		}
	}
	unlock_part(t);
}

/* Makes a window of count sums, and puts their terms in the outbox. */
struct workload new_sum_checker(struct trial *t, int count, void (*run)(struct trial *, int64_t))
{
	int64_t *terms = new_buffer(count * sizeof *terms);
	for (int i = 0; i < count; i++)
		terms[i] = pattern(i, 0) + 1;
	t->outbox = terms;
	t->terms = count;
	new_window(t, count * sizeof *terms);
	return (struct workload){1, run, reset_sums, check_sums};
}

void fetched(struct trial *t, int64_t got)
{
	if (got != t->rounds) {
		char cause[96];
		snprintf(cause, sizeof cause, "fetch-and-add gave %" PRId64 " after %" PRId64 " rounds", got, t->rounds);
		fail(cause);
	}
	t->rounds++;
}
