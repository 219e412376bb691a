/* What the twin's files share. All times are in nanoseconds. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

enum { TAG_CONTROL, TAG_DATA, TAG_ACK };

/* One rank's view of one benchmark at one size. */
struct trial {
	int rank, ranks, size;
	int64_t budget;
	void *outbox, *inbox; /* the benchmark allocates those that it needs, and main frees them */
};

struct workload {
	int operations;
	void (*run)(const struct trial *, int64_t rounds);
	void (*spoil)(const struct trial *);
	void (*check)(const struct trial *);
};

struct result {
	double median, p99, mean;
};

/* twin.c */
_Noreturn void fail(const char *cause);

/* method.c */
struct result measure(const struct trial *, struct workload);

/* data.c */
void *new_buffer(size_t size);
unsigned char *new_outbox(size_t size, int rank);
unsigned char pattern(size_t i, int rank);
void spoil(unsigned char *buf, size_t size, size_t offset, int from);
void verify(const unsigned char *buf, size_t size, size_t offset, int from);
void verify_sums(const double *sums, int count, int ranks);

/* pair.c */
int partner(const struct trial *);
int leads(const struct trial *);
struct result measure_pair(const struct trial *, int operations, void (*run)(const struct trial *, int64_t));

/* pt2pt.c */
struct result ping_pong(struct trial *);
struct result stream(struct trial *);

/* coll.c */
struct result allreduce(struct trial *);
struct result bcast(struct trial *);
struct result barrier(struct trial *);
struct result alltoall(struct trial *);
