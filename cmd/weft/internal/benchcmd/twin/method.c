/* Warming up, timing in batches and verifying, as in bench/method.go. */
#include <stdlib.h>
#include <time.h>

#include "twin.h"

enum {
	MIN_BATCH_TIME = 10000,
	MIN_BATCH_CLOCK_STEPS = 100,
	WARM_UP_ROUNDS = 16,
	WARM_UP_BUDGETS = 4,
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

static void await_others(const struct trial *t)
{
	for (int rank = 1; rank < t->ranks; rank++)
		MPI_Recv(NULL, 0, MPI_INT64_T, rank, TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void announce(const struct trial *t, int64_t rounds)
{
	for (int rank = 1; rank < t->ranks; rank++)
		MPI_Send(&rounds, 1, MPI_INT64_T, rank, TAG_CONTROL, MPI_COMM_WORLD);
}

/* Begins a phase on rank 0, and says so. On the other ranks it runs the whole phase. */
static int leads_phase(struct trial *t, struct workload w)
{
	if (t->rank == 0) {
		await_others(t);
		return 1;
	}
	for (int64_t rounds;; w.run(t, rounds)) {
		MPI_Sendrecv(NULL, 0, MPI_INT64_T, 0, TAG_CONTROL, &rounds, 1, MPI_INT64_T, 0, TAG_CONTROL,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (rounds == 0)
			return 0;
	}
}

static int64_t stretch(struct trial *t, struct workload w, int64_t count, int64_t rounds, struct batches *b)
{
	b->times = realloc(b->times, (b->count + count) * sizeof *b->times);
	if (b->times == NULL)
		fail("no memory for the times of the batches");
	int64_t begin = now();
	announce(t, count * rounds);
	for (int64_t i = 0, last = now(); i < count; i++) {
		w.run(t, rounds);
		int64_t end = now();
		b->times[b->count++] = (double)(w.timed != NULL ? *w.timed : end - last) / (rounds * w.operations);
		last = end;
	}
	await_others(t);
	return now() - begin;
}

static int64_t warm_up(struct trial *t, struct workload w)
{
	int64_t fastest = INT64_MAX;
	for (int64_t rounds = 1, begin = now();; rounds *= 2) {
		struct batches unused = {0};
		int64_t took = stretch(t, w, 1, rounds, &unused);
		free(unused.times);
		if (took == 0)
			continue;
		fastest = least(fastest, most(took / rounds, 1));
		int64_t spent = now() - begin;
		if (spent >= t->budget / WARM_UP_SHARE && (rounds >= WARM_UP_ROUNDS || spent >= WARM_UP_BUDGETS * t->budget))
			return fastest;
	}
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

static struct result time_batches(struct trial *t, struct workload w, int64_t round_time)
{
	int64_t rounds = most(MIN_BATCH_TIME, MIN_BATCH_CLOCK_STEPS * clock_step()) / round_time + 1;
	int64_t batch_time = rounds * round_time, total = 0;
	struct batches b = {0};
	while (total < t->budget || b.count < MIN_BATCHES) {
		int64_t count = t->budget / STRETCHES / batch_time + 1;
		int64_t took = stretch(t, w, count, rounds, &b);
		total += took;
		batch_time = most(took / count, MIN_BATCH_TIME);
	}
	struct result r = summarize(b);
	if (w.timed == NULL)
		r.mean = (double)total / b.count / (rounds * w.operations);
	free(b.times);
	return r;
}

struct result measure(struct trial *t, struct workload w)
{
	int64_t round_time = 0;
	w.spoil(t);
	if (leads_phase(t, w)) {
		round_time = warm_up(t, w);
		announce(t, 0);
	}
	w.check(t);

	struct result r = {0};
	w.spoil(t);
	if (leads_phase(t, w)) {
		r = time_batches(t, w, round_time);
		announce(t, 0);
	}
	w.check(t);

	if (leads_phase(t, w))
		announce(t, 0);
	return r;
}
