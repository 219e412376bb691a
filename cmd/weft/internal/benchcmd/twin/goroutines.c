/* Several streams at once, as in bench/goroutines.go, with a thread for each goroutine. */
#include <pthread.h>
#include <stdlib.h>

#include "twin.h"

enum { LANE_COUNT = 4, LANE_WINDOWS = 32 };

static struct lane {
	struct trial trial;
	struct workload work;
	int64_t windows;
	pthread_t thread;
} lanes[LANE_COUNT];

static void *run_lane(void *lane)
{
	struct lane *l = lane;
	l->work.run(&l->trial, l->windows);
	return NULL;
}

static void lane_rounds(struct trial *t, int64_t rounds)
{
	(void)t;
	for (struct lane *l = lanes; l < lanes + LANE_COUNT; l++) {
		l->windows = rounds * LANE_WINDOWS;
		if (pthread_create(&l->thread, NULL, run_lane, l) != 0)
			fail("cannot start a thread");
	}
	for (struct lane *l = lanes; l < lanes + LANE_COUNT; l++)
		pthread_join(l->thread, NULL);
}

static void spoil_lanes(struct trial *t)
{
	(void)t;
	for (struct lane *l = lanes; l < lanes + LANE_COUNT; l++)
		l->work.spoil(&l->trial);
}

static void check_lanes(struct trial *t)
{
	(void)t;
	for (struct lane *l = lanes; l < lanes + LANE_COUNT; l++)
		l->work.check(&l->trial);
}

struct result stream_in_lanes(struct trial *t)
{
	int level;
	MPI_Query_thread(&level);
	if (level != MPI_THREAD_MULTIPLE)
		fail("this MPI does not provide MPI_THREAD_MULTIPLE");
	for (int i = 0; i < LANE_COUNT; i++) {
		lanes[i].trial = *t;
		lanes[i].trial.lane = i;
		lanes[i].work = new_lane(&lanes[i].trial);
	}
	int operations = LANE_COUNT * LANE_WINDOWS * window(t->size);
	struct result r = measure(t, (struct workload){operations, lane_rounds, spoil_lanes, check_lanes});
	for (struct lane *l = lanes; l < lanes + LANE_COUNT; l++) {
		free(l->trial.outbox);
		free(l->trial.inbox);
	}
	return r;
}
