/* The ranks as a ring, as in bench/ring.go. The inbox has a half for each neighbour. */
#include "twin.h"

enum { TAG_RIGHTWARD = TAG_DATA, TAG_LEFTWARD };

static int left(const struct trial *t) { return (t->rank + t->ranks - 1) % t->ranks; }
static int right(const struct trial *t) { return (t->rank + 1) % t->ranks; }
static unsigned char *from_right(const struct trial *t) { return (unsigned char *)t->inbox + t->size; }

static void spoil_left(struct trial *t) { spoil(t->inbox, t->size, 0, left(t)); }
static void check_left(struct trial *t) { verify(t->inbox, t->size, 0, left(t)); }

static void spoil_both(struct trial *t)
{
	spoil_left(t);
	spoil(from_right(t), t->size, 0, right(t));
}

static void check_both(struct trial *t)
{
	check_left(t);
	verify(from_right(t), t->size, 0, right(t));
}

static void halo_rounds(struct trial *t, int64_t rounds)
{
	MPI_Request requests[4];
	int l = left(t), r = right(t);
	while (rounds-- > 0) {
		MPI_Irecv(t->inbox, t->size, MPI_BYTE, l, TAG_RIGHTWARD, MPI_COMM_WORLD, &requests[0]);
		MPI_Irecv(from_right(t), t->size, MPI_BYTE, r, TAG_LEFTWARD, MPI_COMM_WORLD, &requests[1]);
		MPI_Isend(t->outbox, t->size, MPI_BYTE, r, TAG_RIGHTWARD, MPI_COMM_WORLD, &requests[2]);
		MPI_Isend(t->outbox, t->size, MPI_BYTE, l, TAG_LEFTWARD, MPI_COMM_WORLD, &requests[3]);
		MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
	}
}

struct result halo(struct trial *t)
{
	t->outbox = new_outbox(t->size, t->rank);
	t->inbox = new_buffer(2 * (size_t)t->size);
	return measure(t, (struct workload){1, halo_rounds, spoil_both, check_both});
}

static void shift_rounds(struct trial *t, int64_t rounds)
{
	int l = left(t), r = right(t);
	while (rounds-- > 0)
		MPI_Sendrecv(t->outbox, t->size, MPI_BYTE, r, TAG_RIGHTWARD, t->inbox, t->size, MPI_BYTE, l, TAG_RIGHTWARD,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

struct result shift(struct trial *t)
{
	t->outbox = new_outbox(t->size, t->rank);
	t->inbox = new_buffer(t->size);
	return measure(t, (struct workload){1, shift_rounds, spoil_left, check_left});
}
