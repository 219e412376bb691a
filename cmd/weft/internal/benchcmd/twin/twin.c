/*
 * The twin of package bench for MPI: the same work, by the same method. Each
 * file mirrors the Go file of its name, which gives the reasons.
 *
 *	mpirun -n 2 twin NANOSECONDS BENCHMARK SIZE... [BENCHMARK SIZE...]...
 *
 * For each size, rank 0 prints "result SIZE MEDIAN P99 MEAN", in nanoseconds
 * per operation. No MPI call is checked, because by default a failed one ends
 * the job.
 *
 * If the first benchmark is "startup", the ranks only meet in a barrier and leave.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "twin.h"

static const struct benchmark {
	const char *name;
	struct result (*run)(struct trial *);
	enum window_kind kind;
} benchmarks[] = {
	{"latency", ping_pong},
	{"bandwidth", stream},
	{"bibandwidth", stream_both_ways},
	{"rate", stream},
	{"goroutines", stream_concurrently},
	{"wildcard", wild_ping_pong},
	{"halo", halo},
	{"halo-alloc", halo}, // an MPI treats all memory alike
	{"sendrecv", shift},
	{"allreduce", allreduce},
	{"bcast", bcast},
	{"barrier", barrier},
	{"alltoall", alltoall},
	{"bcast-roots", bcast_roots},
	{"reduce", reduce},
	{"gather", gather},
	{"scatter", scatter},
	{"allgather", allgather},
	{"gatherv", gatherv},
	{"scatterv", scatterv},
	{"allgatherv", allgatherv},
	{"alltoallv", alltoallv},
	{"reduce-scatter", reduce_scatter},
	{"scan", scan},
	{"exscan", exscan},
	{"iallreduce", iallreduce},
	{"iallreduce-test", iallreduce_tested},
	{"iallreduce-overlap", iallreduce_overlapped},
	{"allreduce-work", allreduce_then_work},
	{"put/allocated", put, ALLOCATED},
	{"put/created", put, CREATED},
	{"get/allocated", get, ALLOCATED},
	{"get/created", get, CREATED},
	{"accumulate/allocated", accumulate, ALLOCATED},
	{"accumulate/created", accumulate, CREATED},
	{"atomic/allocated", fetch_and_add, ALLOCATED},
	{"atomic/created", fetch_and_add, CREATED},
	{"fence", put_and_fence, CREATED},
	{"busy-target", busy_target, CREATED},
};

void fail(const char *cause)
{
	fprintf(stderr, "twin: %s\n", cause);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

static const struct benchmark *find(const char *name)
{
	for (size_t i = 0; i < sizeof benchmarks / sizeof *benchmarks; i++)
		if (strcmp(benchmarks[i].name, name) == 0)
			return &benchmarks[i];
	fail("no benchmark has that name");
}

/*
 * Over UCX's TCP, MPICH 4.0 can hang in MPI_Finalize if one rank gets there while
 * another is still in an earlier call. The pause lets all of them return first.
 */
static void finalize(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	nanosleep(&(struct timespec){.tv_nsec = 50 * 1000 * 1000}, NULL);
	MPI_Finalize();
}

static void run(const struct benchmark *benchmark, int size, int64_t budget)
{
	struct trial t = {.size = size, .budget = budget, .kind = benchmark->kind};
	MPI_Comm_rank(MPI_COMM_WORLD, &t.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &t.ranks);
	if (t.ranks < 2)
		fail("the job has one rank; do the launcher and the compiler belong to one MPI?");
	struct result r = benchmark->run(&t);
	free(t.outbox);
	free(t.inbox);
	free(t.counts);
	if (t.rank == 0) {
		printf("result %d %.3f %.3f %.3f\n", t.size, r.median, r.p99, r.mean);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	/* Locks slow an MPI down, so only a job that begins with threads asks for them. */
	int provided;
	if (argc > 2 && strcmp(argv[2], "goroutines") == 0)
		MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	else
		MPI_Init(&argc, &argv);
	if (argc < 4)
		fail("usage: twin NANOSECONDS BENCHMARK SIZE... [BENCHMARK SIZE...]...");
	if (strcmp(argv[2], "startup") == 0) {
		MPI_Barrier(MPI_COMM_WORLD);
		MPI_Finalize();
		return 0;
	}
	const struct benchmark *benchmark = find(argv[2]);
	for (int i = 3; i < argc; i++) {
		if (isdigit((unsigned char)argv[i][0]))
			run(benchmark, atoi(argv[i]), atoll(argv[1]));
		else
			benchmark = find(argv[i]);
	}
	finalize();
	return 0;
}
