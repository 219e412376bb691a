/* Warming up, timing in batches and verifying, as in bench/method.go. */
#include <stdlib.h>
#include <time.h>

#include "twin.h"

enum {
	MIN_BATCH_TIME = 10000,
	MIN_BATCH_CLOCK_STEPS = 100,
	MIN_BATCHES = 3,
	WARM_UP_SHARE = 4,
	STRETCHES = 8,
};

struct batches {
	double *times;
	int64_t count;
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

int64_t now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

void compute(int64_t length)
{
	for (int64_t start = now(); now() - start < length;)
		continue;
}

static int64_t clock_step(void)
{
	int64_t step = INT64_MAX;
	for (int i = 0; i < 16; i++) {
		int64_t from = now(), to = from;
		while (to == from)
			to = now();
		step = least(step, to - from);
	}
	return step;
}

static int64_t announce(const struct trial *t, int64_t rounds)
{
	if (t->rank != 0) {
		MPI_Sendrecv(NULL, 0, MPI_INT64_T, 0, TAG_CONTROL, &rounds, 1, MPI_INT64_T, 0, TAG_CONTROL,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		return rounds;
	}
	for (int rank = 1; rank < t->ranks; rank++)
		MPI_Recv(NULL, 0, MPI_INT64_T, rank, TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int rank = 1; rank < t->ranks; rank++)
		MPI_Send(&rounds, 1, MPI_INT64_T, rank, TAG_CONTROL, MPI_COMM_WORLD);
	return rounds;
}

/* Ends a phase on rank 0. On the other ranks it runs the whole phase. */
static void finish_phase(struct trial *t, struct workload w)
{
	for (int64_t rounds; (rounds = announce(t, 0)) != 0;)
		w.run(t, rounds);
}

static int64_t warm_up(struct trial *t, struct workload w)
{
	int64_t fastest = INT64_MAX;
	for (int64_t rounds = 1, begin = now();; rounds *= 2) {
		announce(t, rounds);
		int64_t start = now();
		w.run(t, rounds);
		int64_t took = now() - start;
		if (took == 0)
			continue;
		fastest = least(fastest, most(took / rounds, 1));
		if (now() - begin >= t->budget / WARM_UP_SHARE)
			return fastest;
	}
}

static struct batches time_batches(struct trial *t, struct workload w, int64_t round_time)
{
	int64_t rounds = most(MIN_BATCH_TIME, MIN_BATCH_CLOCK_STEPS * clock_step()) / round_time + 1;
	int64_t batch_time = rounds * round_time;
	struct batches b = {0};
	for (int64_t begin = now(); now() - begin < t->budget || b.count < MIN_BATCHES;) {
		int64_t count = t->budget / STRETCHES / batch_time + 1;
		b.times = realloc(b.times, (b.count + count) * sizeof *b.times);
		if (b.times == NULL)
			fail("no memory for the times of the batches");
		announce(t, count * rounds);
		int64_t start = now(), last = start;
		for (int64_t i = 0; i < count; i++) {
			w.run(t, rounds);
			int64_t end = now();
			b.times[b.count++] = (double)(w.timed != NULL ? *w.timed : end - last) / (rounds * w.operations);
			last = end;
		}
		batch_time = most((last - start) / count, MIN_BATCH_TIME);
	}
	return b;
}

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

static double percentile(struct batches b, int p) { return b.times[(b.count * p + 99) / 100 - 1]; }

static struct result summarize(struct batches b)
{
	qsort(b.times, b.count, sizeof *b.times, ascending);
	double sum = 0;
	for (int64_t i = 0; i < b.count; i++)
		sum += b.times[i];
	return (struct result){percentile(b, 50), percentile(b, 99), sum / b.count};
}

struct result measure(struct trial *t, struct workload w)
{
	w.spoil(t);
	int64_t round_time = t->rank == 0 ? warm_up(t, w) : 0;
	finish_phase(t, w);
	w.check(t);

	w.spoil(t);
	struct batches b = t->rank == 0 ? time_batches(t, w, round_time) : (struct batches){0};
	finish_phase(t, w);
	w.check(t);

	announce(t, 0);
	struct result r = t->rank == 0 ? summarize(b) : (struct result){0};
	free(b.times);
	return r;
}
