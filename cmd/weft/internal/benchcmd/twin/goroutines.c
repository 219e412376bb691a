/* Several streams at once, as in bench/goroutines.go, with a thread for each goroutine. */
#include <pthread.h>
#include <stdlib.h>

#include "twin.h"

enum { STREAM_COUNT = 4, STREAM_WINDOWS = 32 };

static struct worker {
	struct trial trial;
	struct workload work;
	int64_t windows;
	pthread_t thread;
} workers[STREAM_COUNT];

static void *run_worker(void *worker)
{
	struct worker *l = worker;
	l->work.run(&l->trial, l->windows);
	return NULL;
}

static void worker_rounds(struct trial *t, int64_t rounds)
{
	(void)t;
	for (struct worker *l = workers; l < workers + STREAM_COUNT; l++) {
		l->windows = rounds * STREAM_WINDOWS;
		if (pthread_create(&l->thread, NULL, run_worker, l) != 0)
			fail("cannot start a thread");
	}
	for (struct worker *l = workers; l < workers + STREAM_COUNT; l++)
		pthread_join(l->thread, NULL);
}

static void spoil_workers(struct trial *t)
{
	(void)t;
	for (struct worker *l = workers; l < workers + STREAM_COUNT; l++)
		l->work.spoil(&l->trial);
}

static void check_workers(struct trial *t)
{
	(void)t;
	for (struct worker *l = workers; l < workers + STREAM_COUNT; l++)
		l->work.check(&l->trial);
}

struct result stream_concurrently(struct trial *t)
{
	int level;
	MPI_Query_thread(&level);
	if (level != MPI_THREAD_MULTIPLE)
		fail("this MPI does not provide MPI_THREAD_MULTIPLE");
	for (int i = 0; i < STREAM_COUNT; i++) {
		workers[i].trial = *t;
		workers[i].trial.stream = i;
		workers[i].work = new_stream_end(&workers[i].trial);
	}
	int operations = STREAM_COUNT * STREAM_WINDOWS * window(t->size);
	struct result r = measure(t, (struct workload){operations, worker_rounds, spoil_workers, check_workers});
	for (struct worker *l = workers; l < workers + STREAM_COUNT; l++) {
		free(l->trial.outbox);
		free(l->trial.inbox);
	}
	return r;
}
