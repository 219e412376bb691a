/*
 * The sleep and wake protocol of lock.go, idle.go and wait.go, between two ranks
 * joined by the rings of ../transport/shmlink/link.go. Inlines bear the names of the
 * functions that they stand for. wake_test.go runs it.
 *
 * It shows that when nothing more can happen, every caller has returned, no frame
 * waits in a backlog, and no urgent frame lies unread.
 *
 * Whatever the code decides by a clock or a count of rounds is a free choice here.
 * A ring holds one frame. Go's atomics are sequentially consistent, as spin is.
 * Closing, departures and TCP are left out. So are lanes, with Release and the short
 * frames that carry no seen, and the unparking of a sleeper by countKnock.
 *
 * To keep the states few, each scene has one whole engine, and a peer reduced to
 * what the other scenes show that an engine does. And a goroutine runs undisturbed
 * from one preempt to the next. One precedes each access to shared memory, unless a
 * delay there could not be told from a delay somewhere else.
 *
 * Define one scene (see init), and WITHOUT as a step to remove, if any.
 */

#define MISSED_FLAG       1  /* a wake-up that finds the lock taken leaves word */
#define UNLOCK_CATCH_UP   2  /* which Unlock heeds */
#define SLEEP_CATCH_UP    3  /* and so does a caller about to park */
#define SECOND_LOOK       4  /* a poll follows the arming */
#define DISARM            5  /* a waking has used up what was armed */
#define RING_FOR_FRAME    6
#define RING_FOR_ROOM     7
#define KNOCK_WHEN_FULL   8
#define FINAL_KNOCK       9  /* a rank that expects no caller knocks at once */
#define ALARM_FOR_KNOCK   10
#define ALARM_FOR_ROUNDS  11
#define LOOK_AFTER_KNOCK  12 /* which may have found room */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(step) (WITHOUT != step)

#define OnUrgent 1
#define OnFrame  2
#define OnRoom   4

/* A message completes the receiver's next receive. A request is urgent, and its
 * handler answers with a message. */
#define message 0
#define request 1

/* Between ranks, by owner. */
chan ring[2] = [1] of { bit, byte }; /* written by the owner: a frame, and seen */
byte released[2];                      /* how far it has freed the other's ring */
byte interest[2];
bool bell[2];

/* Between the goroutines of a rank. */
bool locked[2], missed[2], alarm[2];
bool wakeUp[4]; /* by caller: its waiter's channel, or its request's Done */

/* Guarded by a rank's lock. */
bool polling[2], dirty[2], wakeOnUrgent[2], busy[2];
byte sleepers[2], unparking[2], awaited[2], armed[2], arrived[2];
bool asleep[4], awaiting[4];
bool unread[2], blocked[2];
byte written[2], read[2], seen[2], urgentEnd[2], knockedAt[2];
byte backlog[2];
bit queued[2]; /* a rank sends frames of only one kind */

byte callers;

/* A rendezvous ends the sender's atomic turn, and hands it to the receiver. */
chan scheduler = [0] of { bit };
chan progressing[2] = [0] of { bool };
chan progressed[2] = [0] of { bool };
chan preparing[2] = [0] of { bool };
chan prepared[2] = [0] of { bool };
#define preempt scheduler!0
active proctype anyone() { end: do :: scheduler?_ od }

#define peer    (1 - me)
#define hasRoom (written[me] == released[peer])
#define knockPending   (unread[me] && seen[me] < urgentEnd[me] || blocked[me] && knockedAt[me] != written[me])
#define wanted  ((sleepers[me] + awaited[me] > 0 -> OnFrame : 0) | (wakeOnUrgent[me] -> OnUrgent : 0) | (blocked[me] -> OnRoom : 0))
#define woken   (arrived[me] > turn)

/* What a caller does once it has posted its frames. */
#define leaves    0
#define waits     1
#define mayCancel 2
#define usesDone  3

#define self      (2 * me + turn)
#define mayGiveUp (then == mayCancel)

/* The link. */

inline ringDoorbell() {
	bell[peer] = true; unread[me] = false; knockedAt[me] = written[me]
}

inline wake(events) {
	preempt;
	if
	:: interest[peer] & (events) ->
		preempt;
		rang = interest[peer] != 0; interest[peer] = 0;
		if :: rang -> ringDoorbell() :: else fi
	:: else -> rang = false
	fi
}

inline Send() {
	preempt;
	if
	:: hasRoom -> /* which the peer cannot take away again */
		ring[me]!queued[me], read[me]; written[me]++; backlog[me]--;
		wake((queued[me] == request -> OnFrame | OnUrgent : (WITH(RING_FOR_FRAME) -> OnFrame : 0)));
		if
		:: queued[me] == request && !rang -> unread[me] = true; urgentEnd[me] = written[me]; busy[me] = true
		:: else
		fi;
		refused = false
	:: else ->
		if
		:: !blocked[me] ->
			blocked[me] = true;
			knockedAt[me] = (WITH(KNOCK_WHEN_FULL) -> written[me] - 1 : written[me]);
			wake(OnFrame | OnUrgent)
		:: else
		fi;
		busy[me] = true;
		refused = true
	fi
}

inline Flush() {
	if :: blocked[me] -> preempt; if :: hasRoom -> blocked[me] = false :: else fi :: else fi
}

inline Knock(force) {
	if
	:: !(force) /* the peer has not been slow yet */
	:: true ->
		preempt;
		seen[me] = (released[peer] > seen[me] -> released[peer] : seen[me]);
		Flush();
		if :: knockPending -> if :: ringDoorbell() :: !(force) /* it has just moved */ fi :: else fi
	fi
}

/* The engine. */

inline Post(kind) {
	queued[me] = kind;
	backlog[me]++;
	if :: backlog[me] == 1 -> Send() :: else fi
}

inline review() { busy[me] = knockPending || blocked[me] || backlog[me] > 0 }

inline flush() {
	if
	:: busy[me] ->
		refused = blocked[me];
		Flush();
		moved = moved || refused && !blocked[me];
		refused = blocked[me];
		do
		:: !refused && backlog[me] > 0 -> Send(); moved = moved || !refused
		:: else -> break
		od;
		review()
	:: else
	fi
}

#define receiver (2 * me + arrived[me])

inline Notify() {
	if
	:: asleep[receiver] -> asleep[receiver] = false; sleepers[me]--; unparking[me]++; wakeUp[receiver] = true
	:: awaiting[receiver] -> awaiting[receiver] = false; awaited[me]--; wakeUp[receiver] = true
	:: else
	fi;
	arrived[me]++
}

/* Progress and prepareIdle are processes that the lock's holder calls and waits for.
 * As inlines they would multiply into a verifier that takes minutes to compile. */
inline progress()    { progressing[me]!false; progressed[me]?moved }
inline prepareIdle(final) { preparing[me]!final; prepared[me]?_ }

inline progressBody() {
	flush();
	preempt;
	if
	:: nempty(ring[peer]) ->
		ring[peer]?frame, seen[me]; read[me]++; moved = true;
		if :: frame == request -> Post(message) :: else -> Notify() fi;
		preempt;
		released[me] = read[me];
		wake((WITH(RING_FOR_ROOM) -> OnRoom : 0));
		flush()
	:: empty(ring[peer])
	fi
}

proctype progressor(bit me) {
	bool rang, refused, moved;
	bit frame;
end:
	do :: atomic { progressing[me]?moved -> progressBody(); rang = false; refused = false; frame = 0; progressed[me]!moved } od
}

inline watch() { preempt; interest[me] = armed[me] }

inline arm(events) {
	if :: armed[me] != events -> armed[me] = events; watch() :: else fi
}

inline sendDueKnocks(final) {
	if
	:: knockPending ->
		Knock(final && WITH(FINAL_KNOCK));
		if :: !final && WITH(ALARM_FOR_KNOCK) -> alarm[me] = true :: else fi
	:: else
	fi
}

inline prepareIdleBody() {
	if
	:: !polling[me] ->
		dirty[me] = dirty[me] || final && busy[me];
		do
		:: unparking[me] == 0 && dirty[me] -> /* out of rounds */
			alarm[me] = alarm[me] || WITH(ALARM_FOR_ROUNDS);
			break
		:: unparking[me] == 0 && dirty[me] ->
			progress();
			dirty[me] = moved
		:: unparking[me] == 0 && !dirty[me] ->
			review();
			if
			:: wanted & ~armed[me] -> arm(wanted); dirty[me] = WITH(SECOND_LOOK)
			:: else ->
				if :: blocked[me] -> watch() :: else fi;
				sendDueKnocks(final);
				break
			fi
		:: else -> break
		od
	:: else
	fi
}

proctype preparer(bit me) {
	bool final, moved;
end:
	do :: atomic { preparing[me]?final -> prepareIdleBody(); final = false; moved = false; prepared[me]!false } od
}

inline Lock()    { preempt; !locked[me] -> locked[me] = true }
inline release() { preempt; locked[me] = false }

inline catchUp(knocked) {
	do
	:: preempt;
		if :: missed[me] :: else -> break fi;
		preempt;
		if
		:: !locked[me] -> locked[me] = true
		:: else -> missed[me] = missed[me] && WITH(MISSED_FLAG); break
		fi;
		missed[me] = false;
		if :: WITH(DISARM) -> arm(0) :: else fi;
		dirty[me] = true;
		wakeOnUrgent[me] = wakeOnUrgent[me] || knocked && !polling[me];
		prepareIdle(true);
		release()
	od
}

inline Unlock() {
	if :: dirty[me] || busy[me] || sleepers[me] + awaited[me] > 0 -> prepareIdle(false) :: else fi;
	release();
	if :: WITH(UNLOCK_CATCH_UP) -> catchUp(false) :: else fi
}

inline Poll() {
	if :: sleepers[me] + awaited[me] == 0 && !busy[me] -> wakeOnUrgent[me] = false; arm(0) :: else fi;
	do :: progress(); if :: moved :: break fi od
}

inline spin() {
	polling[me] = true;
	wakeOnUrgent[me] = false;
	arm(0);
	do
	:: dirty[me] = false;
		progress();
		if :: woken || unparking[me] > 0 -> break :: else fi;
		if
		:: company -> /* lend */
			release();
			Lock();
			if :: woken -> break :: else fi
		:: true
		fi;
		if
		:: true
		:: mayGiveUp -> ended = true; break
		:: true -> /* tick */
			preempt;
			if :: missed[me] -> missed[me] = false; dirty[me] = true :: else fi;
			dirty[me] = dirty[me] || busy[me] && WITH(LOOK_AFTER_KNOCK);
			if :: busy[me] && knockPending -> Knock(false) :: else fi;
			if :: true :: !moved -> break fi
		fi
	od;
	polling[me] = false
}

inline sleep() {
	asleep[self] = true;
	sleepers[me]++;
	prepareIdle(true);
	release();
	if :: WITH(SLEEP_CATCH_UP) -> catchUp(false) :: else fi;
	if :: wakeUp[self] :: mayGiveUp -> ended = true fi;
	Lock();
	if
	:: asleep[self] -> asleep[self] = false; sleepers[me]--
	:: else -> unparking[me]--; wakeUp[self] = false
	fi
}

inline wait() {
	if :: !polling[me] -> spin() :: else fi;
	do
	:: !woken && !ended && mayGiveUp -> ended = true
	:: !woken && !ended -> sleep()
	:: else -> break
	od
}

/* A caller makes one call, and then computes for ever. It waits for its rank's
 * message of the given turn. Company says that others may want the lock. */
proctype caller(bit me; bit turn; bit kind; byte frames; byte then; bool company) {
	bool rang, refused, moved, ended;
	atomic {
		Lock();
		do :: frames > 0 -> frames--; Post(kind) :: else -> break od;
		if
		:: then == usesDone ->
			Poll();
			if :: woken -> wakeUp[self] = true :: else -> awaiting[self] = true; awaited[me]++ fi
		:: (then == waits || then == mayCancel) && !woken -> wait()
		:: else
		fi;
		Unlock();
		then != usesDone || wakeUp[self] -> callers--
	}
}

/* The goroutines of the bell and of the alarm. */
proctype waker(bit me; bool isBell) {
end:
	do
	:: atomic {
			if
			:: isBell && bell[me] -> bell[me] = false
			:: !isBell && alarm[me] -> alarm[me] = false
			fi;
			missed[me] = true;
			catchUp(isBell)
		}
	od
}

/* Rank 0 as a mere sender: it knocks when a knock is pending, and waits for room. */
proctype sender(bit kind; byte frames) {
	bit me = 0;
	bool rang, refused;
	atomic {
		queued[me] = kind;
		backlog[me] = frames;
		do
		:: backlog[me] > 0 ->
			Send();
			if :: knockPending -> Knock(true) :: else fi;
			if :: refused -> hasRoom -> blocked[me] = false :: else fi
		:: else -> break
		od
	}
}

/* Rank 1 as a mere reader: it reads when its bell rings, and perhaps once besides. */
proctype reader() {
	bit me = 1;
	bool looks = true;
	bool moved;
	if :: interest[me] = OnUrgent :: true fi;
end:
	do
	:: atomic { bell[me] -> bell[me] = false; do :: progress(); if :: moved :: else -> break fi od }
	:: atomic { looks -> looks = false; if :: progress(); moved = false :: true fi }
	od
}

inline engine(me) { run preparer(me); run waker(me, true); run waker(me, false) }

inline start(me, turn, kind, frames, then, company) {
	callers++;
	run caller(me, turn, kind, frames, then, company)
}

init {
	atomic {
		run progressor(1);
#if defined(ONE_RECEIVER)
		/* Two messages fill the ring to a caller that waits for the second. */
		engine(1);
		run sender(message, 2);
		if :: start(1, 1, message, 0, waits, false) :: start(1, 1, message, 0, usesDone, false) fi
#elif defined(TWO_RECEIVERS)
		/* A caller waits for a message, while another on its rank waits and gives up. */
		engine(1);
		run sender(message, 1);
		start(1, 0, message, 0, waits, true);
		start(1, 1, message, 0, mayCancel, true)
#elif defined(COMPUTING_RECEIVER)
		/* An urgent frame goes to a rank that computes, or is about to. */
		engine(1);
		run sender(request, 1);
		if :: start(1, 0, message, 0, mayCancel, false) :: start(1, 0, message, 0, leaves, false) fi
#elif defined(URGENT_SENDER)
		/* An urgent frame is sent by a caller that waits for the answer, or does not. */
		engine(0); run progressor(0);
		run reader();
		if :: start(0, 0, request, 1, waits, false) :: start(0, 0, request, 1, leaves, false) fi
#elif defined(BLOCKED_SENDER)
		/* A caller sends more than fits, and leaves. */
		engine(0); run progressor(0);
		run reader();
		start(0, 0, message, 2, leaves, false)
#elif defined(IMPATIENT_SENDER)
		/* The same, but it waits for something else until it gives up. */
		engine(0); run progressor(0);
		run reader();
		start(0, 0, message, 2, mayCancel, false)
#endif
	}
	timeout;
	assert(callers == 0);
	assert(backlog[0] + backlog[1] == 0);
	assert(!ring[0]?[request, _])
}
