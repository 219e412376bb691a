/* What the twin's files share. All times are in nanoseconds. */
#include <mpi.h>
#include <stdint.h>

enum { TAG_CONTROL, TAG_DATA, TAG_ACK };

/* One rank's view of one benchmark at one size. */
struct trial {
	int rank, ranks, size;
	int64_t budget;
	unsigned char *outbox, *inbox; /* size bytes each, or NULL */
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

/* pair.c */
int partner(const struct trial *);
int leads(const struct trial *);
unsigned char *new_buffer(const struct trial *);
unsigned char *new_outbox(const struct trial *);
struct result measure_pair(struct trial *, int operations, void (*run)(const struct trial *, int64_t));

/* pt2pt.c */
struct result ping_pong(struct trial *);
struct result stream(struct trial *);
