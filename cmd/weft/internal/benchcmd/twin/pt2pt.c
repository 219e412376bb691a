/* The point-to-point benchmarks, as in bench/pt2pt.go. */
#include "twin.h"

static void ping_pong_rounds(struct trial *t, int64_t rounds)
{
	int other = partner(t), first = leads(t);
	while (rounds-- > 0) {
		if (first)
			MPI_Send(t->outbox, t->size, MPI_BYTE, other, TAG_DATA, t->comm);
		MPI_Recv(t->inbox, t->size, MPI_BYTE, t->source, t->tag, t->comm, MPI_STATUS_IGNORE);
		if (!first)
			MPI_Send(t->outbox, t->size, MPI_BYTE, other, TAG_DATA, t->comm);
	}
}

static struct result measure_ping_pong(struct trial *t, MPI_Comm comm, int source, int tag)
{
	t->comm = comm;
	t->source = source;
	t->tag = tag;
	t->outbox = new_outbox(t->size, t->rank);
	t->inbox = new_buffer(t->size);
	return measure_pair(t, 2, ping_pong_rounds);
}

struct result ping_pong(struct trial *t) { return measure_ping_pong(t, MPI_COMM_WORLD, partner(t), TAG_DATA); }

struct result wild_ping_pong(struct trial *t)
{
	MPI_Comm comm;
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	struct result r = measure_ping_pong(t, comm, MPI_ANY_SOURCE, MPI_ANY_TAG);
	MPI_Comm_free(&comm);
	return r;
}

enum { MAX_WINDOW = 64, WINDOW_BYTES = 64 << 20 };

int window(int size)
{
	if (size <= WINDOW_BYTES / MAX_WINDOW)
		return MAX_WINDOW;
	return size < WINDOW_BYTES / 2 ? WINDOW_BYTES / size : 2;
}

static void send_windows(struct trial *t, int64_t rounds)
{
	MPI_Request requests[MAX_WINDOW];
	int other = partner(t), n = window(t->size), tag = TAG_DATA + t->stream;
	while (rounds-- > 0) {
		for (int i = 0; i < n; i++)
			MPI_Isend(t->outbox, t->size, MPI_BYTE, other, tag, MPI_COMM_WORLD, &requests[i]);
		MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
		MPI_Recv(NULL, 0, MPI_BYTE, other, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void receive_windows(struct trial *t, int64_t rounds)
{
	MPI_Request requests[MAX_WINDOW];
	int other = partner(t), n = window(t->size), tag = TAG_DATA + t->stream;
	while (rounds-- > 0) {
		for (int i = 0; i < n; i++)
			MPI_Irecv(t->inbox, t->size, MPI_BYTE, other, tag, MPI_COMM_WORLD, &requests[i]);
		MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
		MPI_Send(NULL, 0, MPI_BYTE, other, tag, MPI_COMM_WORLD);
	}
}

struct workload new_stream_end(struct trial *t)
{
	if (leads(t)) {
		t->outbox = new_outbox(t->size, t->rank);
		return pair_workload(t, window(t->size), send_windows);
	}
	t->inbox = new_buffer(t->size);
	return pair_workload(t, window(t->size), receive_windows);
}

struct result stream(struct trial *t) { return measure(t, new_stream_end(t)); }

static void exchange_windows(struct trial *t, int64_t rounds)
{
	MPI_Request requests[2 * MAX_WINDOW];
	int other = partner(t), n = window(t->size);
	while (rounds-- > 0) {
		for (int i = 0; i < n; i++)
			MPI_Irecv(t->inbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, &requests[i]);
		for (int i = 0; i < n; i++)
			MPI_Isend(t->outbox, t->size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, &requests[n + i]);
		MPI_Waitall(2 * n, requests, MPI_STATUSES_IGNORE);
	}
}

struct result stream_both_ways(struct trial *t)
{
	t->outbox = new_outbox(t->size, t->rank);
	t->inbox = new_buffer(t->size);
	return measure_pair(t, 2 * window(t->size), exchange_windows);
}
