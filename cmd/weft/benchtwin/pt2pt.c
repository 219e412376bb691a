/* The point-to-point benchmarks, as in bench/pt2pt.go. */
#include "twin.h"

enum { WINDOW = 64 };

static void ping_pong_rounds(struct trial *t, int64_t rounds)
{
	int other = partner(t), first = leads(t);
	while (rounds-- > 0) {
		if (first)
			MPI_Send(t->outbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD);
		MPI_Recv(t->inbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (!first)
			MPI_Send(t->outbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD);
	}
}

struct result ping_pong(struct trial *t)
{
	t->outbox = new_outbox(t->size, t->rank);
	t->inbox = new_buffer(t->size);
	return measure_pair(t, 2, ping_pong_rounds);
}

static void send_windows(struct trial *t, int64_t rounds)
{
	MPI_Request requests[WINDOW];
	int other = partner(t);
	while (rounds-- > 0) {
		for (int i = 0; i < WINDOW; i++)
			MPI_Isend(t->outbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, &requests[i]);
		MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
		MPI_Recv(NULL, 0, MPI_BYTE, other, TAG_ACK, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void receive_windows(struct trial *t, int64_t rounds)
{
	MPI_Request requests[WINDOW];
	int other = partner(t);
	while (rounds-- > 0) {
		for (int i = 0; i < WINDOW; i++)
			MPI_Irecv(t->inbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, &requests[i]);
		MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
		MPI_Send(NULL, 0, MPI_BYTE, other, TAG_ACK, MPI_COMM_WORLD);
	}
}

struct result stream(struct trial *t)
{
	if (leads(t)) {
		t->outbox = new_outbox(t->size, t->rank);
		return measure_pair(t, WINDOW, send_windows);
	}
	t->inbox = new_buffer(t->size);
	return measure_pair(t, WINDOW, receive_windows);
}
