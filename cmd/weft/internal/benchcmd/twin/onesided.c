/* The one-sided benchmarks, as in bench/onesided.go. */
#include "twin.h"

enum { BUSY_TIME = 10 * 1000 * 1000, HEAD_START = 1000 * 1000 };

static void put_rounds(struct trial *t, int64_t rounds)
{
	if (!leads(t))
		return;
	for (int target = partner(t); rounds > 0; rounds--) {
		MPI_Put(t->outbox, t->size, MPI_BYTE, target, 0, t->size, MPI_BYTE, t->window);
		MPI_Win_flush(target, t->window);
	}
}

static void spoil_part(struct trial *t)
{
	if (is_target(t)) {
		spoil(lock_part(t), t->size, 0, partner(t));
		unlock_part(t);
	}
}

static void check_part(struct trial *t)
{
	if (is_target(t)) {
		verify(lock_part(t), t->size, 0, partner(t));
		unlock_part(t);
	}
}

struct result put(struct trial *t)
{
	new_window(t, t->size);
	t->outbox = new_outbox(t->size, t->rank);
	return measure_locked(t, (struct workload){1, put_rounds, spoil_part, check_part});
}

static int previous(const struct trial *t) { return (t->rank + t->ranks - 1) % t->ranks; }

static void fence_rounds(struct trial *t, int64_t rounds)
{
	for (int target = (t->rank + 1) % t->ranks; rounds > 0; rounds--) {
		MPI_Put(t->outbox, t->size, MPI_BYTE, target, 0, t->size, MPI_BYTE, t->window);
		MPI_Win_fence(0, t->window);
	}
}

/* The fence keeps these stores out of the epoch of the next put. */
static void spoil_fenced(struct trial *t)
{
	spoil(t->part, t->size, 0, previous(t));
	MPI_Win_fence(0, t->window);
}

static void check_fenced(struct trial *t) { verify(t->part, t->size, 0, previous(t)); }

struct result put_and_fence(struct trial *t)
{
	new_window(t, t->size);
	t->outbox = new_outbox(t->size, t->rank);
	struct result r = measure(t, (struct workload){1, fence_rounds, spoil_fenced, check_fenced});
	free_window(t);
	return r;
}

static void get_rounds(struct trial *t, int64_t rounds)
{
	if (!leads(t))
		return;
	for (int target = partner(t); rounds > 0; rounds--) {
		MPI_Get(t->inbox, t->size, MPI_BYTE, target, 0, t->size, MPI_BYTE, t->window);
		MPI_Win_flush(target, t->window);
	}
}

struct result get(struct trial *t)
{
	new_window(t, t->size);
	fill(lock_part(t), t->size, 0, t->rank);
	unlock_part(t);
	if (leads(t))
		t->inbox = new_buffer(t->size);
	return measure_locked(t, pair_workload(t, 1, get_rounds));
}

static void accumulate_rounds(struct trial *t, int64_t rounds)
{
	t->rounds += rounds;
	if (!leads(t))
		return;
	for (int target = partner(t); rounds > 0; rounds--) {
		MPI_Accumulate(t->outbox, t->terms, MPI_INT64_T, target, 0, t->terms, MPI_INT64_T, MPI_SUM, t->window);
		MPI_Win_flush(target, t->window);
	}
}

struct result accumulate(struct trial *t) { return measure_locked(t, new_sum_checker(t, (t->size + 7) / 8, accumulate_rounds)); }

/* A local flush is the least that brings the earlier value. */
static void fetch_and_add_rounds(struct trial *t, int64_t rounds)
{
	if (!leads(t)) {
		t->rounds += rounds;
		return;
	}
	for (int target = partner(t); rounds > 0; rounds--) {
		int64_t one = 1, earlier;
		MPI_Fetch_and_op(&one, &earlier, MPI_INT64_T, target, 0, MPI_SUM, t->window);
		MPI_Win_flush_local(target, t->window);
		fetched(t, earlier);
	}
}

struct result fetch_and_add(struct trial *t) { return measure_locked(t, new_sum_checker(t, 1, fetch_and_add_rounds)); }

static void busy_round(struct trial *t)
{
	int other = partner(t);
	if (!leads(t)) {
		MPI_Recv(NULL, 0, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Send(NULL, 0, MPI_BYTE, other, TAG_ACK, MPI_COMM_WORLD);
		compute(BUSY_TIME);
		t->rounds++;
		return;
	}
	MPI_Sendrecv(NULL, 0, MPI_BYTE, other, TAG_DATA, NULL, 0, MPI_BYTE, other, TAG_ACK, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	compute(HEAD_START);
	int64_t one = 1, earlier, start = now();
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, t->window);
	MPI_Fetch_and_op(&one, &earlier, MPI_INT64_T, other, 0, MPI_SUM, t->window);
	MPI_Win_unlock(other, t->window);
	t->timed += now() - start;
	fetched(t, earlier);
}

static void busy_rounds(struct trial *t, int64_t rounds)
{
	t->timed = 0;
	while (rounds-- > 0 && partner(t) != MPI_PROC_NULL)
		busy_round(t);
}

struct result busy_target(struct trial *t)
{
	struct workload w = new_sum_checker(t, 1, busy_rounds);
	w.timed = &t->timed;
	struct result r = measure(t, w);
	free_window(t);
	return r;
}
