/* What the twin's files share. All times are in nanoseconds. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

enum { TAG_CONTROL, TAG_DATA, TAG_ACK };

enum window_kind { NO_WINDOW, ALLOCATED, CREATED };
enum addressing { SAME_FOR_ALL, ONE_FOR_EACH };

/* One rank's view of one benchmark at one size. */
struct trial {
	int rank, ranks, size;
	int64_t budget;
	void *outbox, *inbox; /* the benchmark allocates those that it needs, and main frees them */
	int stream;           /* which of several streams this is */
	MPI_Comm comm;        /* of a ping-pong */
	int source, tag;      /* that it receives from, and with */
	int terms;            /* how many sums are checked */

	size_t offset;        /* where in the senders' patterns a collective's result begins */
	int contributors;     /* how many ranks, from rank 0 up, add to its sums */
	int *counts, *starts; /* of each rank's part, in one allocation that main frees */

	enum window_kind kind;
	MPI_Win window;
	void *part;     /* this rank's part of the window */
	int64_t rounds; /* since the sums were reset */
	int64_t timed;
};

struct workload {
	int operations;
	void (*run)(struct trial *, int64_t rounds);
	void (*spoil)(struct trial *);
	void (*check)(struct trial *);
	const int64_t *timed; /* NULL if the whole of a round counts */
};

struct result {
	double median, p99, mean;
};

/* twin.c */
_Noreturn void fail(const char *cause);

/* method.c */
int64_t now(void);
void compute(int64_t length);
struct result measure(struct trial *, struct workload);

/* data.c */
void *new_buffer(size_t size);
unsigned char *new_outbox(size_t size, int rank);
unsigned char pattern(size_t i, int rank);
void fill(unsigned char *buf, size_t size, size_t offset, int rank);
void new_counts(struct trial *, int count);
void spoil(unsigned char *buf, size_t size, size_t offset, int from);
void verify(const unsigned char *buf, size_t size, size_t offset, int from);
void verify_sums(const double *sums, int count, size_t offset, int ranks);

/* pair.c */
int partner(const struct trial *);
int leads(const struct trial *);
struct workload pair_workload(const struct trial *, int operations, void (*run)(struct trial *, int64_t));
struct result measure_pair(struct trial *, int operations, void (*run)(struct trial *, int64_t));

/* pt2pt.c */
struct result ping_pong(struct trial *);
struct result wild_ping_pong(struct trial *);
int window(int size);
struct workload new_stream_end(struct trial *);
struct result stream(struct trial *);
struct result stream_both_ways(struct trial *);

/* ring.c */
struct result halo(struct trial *);
struct result shift(struct trial *);

/* goroutines.c */
struct result stream_concurrently(struct trial *);

/* coll.c */
struct result bcast(struct trial *);
struct result barrier(struct trial *);

/* blocks.c */
static inline unsigned char *block(const struct trial *t, int from) { return (unsigned char *)t->inbox + (size_t)from * t->size; }
struct result measure_blocks(struct trial *, enum addressing, int operations, void (*run)(struct trial *, int64_t));
struct result bcast_roots(struct trial *);
struct result gather(struct trial *);
struct result scatter(struct trial *);
struct result allgather(struct trial *);
struct result alltoall(struct trial *);

/* uneven.c */
struct result gatherv(struct trial *);
struct result scatterv(struct trial *);
struct result allgatherv(struct trial *);
struct result alltoallv(struct trial *);

/* reduce.c */
struct result measure_sums(struct trial *, int operations, void (*run)(struct trial *, int64_t));
struct result allreduce(struct trial *);
struct result reduce(struct trial *);
struct result reduce_scatter(struct trial *);
struct result scan(struct trial *);
struct result exscan(struct trial *);

/* nonblocking.c */
struct result iallreduce(struct trial *);
struct result iallreduce_tested(struct trial *);
struct result iallreduce_overlapped(struct trial *);
struct result allreduce_then_work(struct trial *);

/* window.c */
void new_window(struct trial *, size_t size);
void free_window(struct trial *);
void *lock_part(const struct trial *);
void unlock_part(const struct trial *);
int is_target(const struct trial *);
struct result measure_locked(struct trial *, struct workload);
struct workload new_sum_checker(struct trial *, int count, void (*run)(struct trial *, int64_t));
void fetched(struct trial *, int64_t got);

/* onesided.c */
struct result put(struct trial *);
struct result put_and_fence(struct trial *);
struct result get(struct trial *);
struct result accumulate(struct trial *);
struct result fetch_and_add(struct trial *);
struct result busy_target(struct trial *);
