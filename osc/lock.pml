/*
 * The lock on one target's part of a window: lock.go, lockqueue.go and control.go.
 * Inlines bear the names of the functions that they stand for. lockmodel_test.go
 * runs it.
 *
 * Origins take the lock, of either kind, and may abandon a wait at any moment.
 * The first DIRECT of them have the word mapped. The others use frames for everything,
 * and may unlock while a long transfer is under way.
 *
 * It shows that holders and their transfers exclude each other as they should, that
 * no newcomer overtakes the queue, that every wait ends, that the target refuses no
 * notice, and that the word ends as zero.
 *
 * A compare-and-swap loop is one step here, since only its last turn has any effect.
 * Broken windows are left out: their locks are never passed on.
 *
 * Define DIRECT, and WITHOUT as a step to remove, if any. Three origins lock once
 * each. With TWICE there are two, of which the first locks a second time.
 */

#define QUEUED_BIT           1 /* join sets it */
#define BIT_BEFORE_LOOK      2 /* before it looks at the lock */
#define CLEARING_THE_BIT     3
#define DEFERENCE_TO_QUEUE   4 /* a newcomer heeds it */
#define RELEASED_NOTICE      5
#define GRANT_AFTER_ABANDON  6
#define WITHDRAWAL           7 /* abandoning takes a request out of the queue */
#define RELEASE_ON_ABANDON   8 /* or gives back what was granted meanwhile */
#define REPLY_NUMBER         9 /* a reply to an abandoned request is no grant */
#define HOLDING_THE_UNLOCK   10 /* until the origin's transfers have ended */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(step) (WITHOUT != step)

#define ORIGINS 3

mtype = { Shared, Exclusive, codeLock, codeAbandon, codeUnlock, codeReleased, transfer };

/* The lock word. */
bool exclusiveBit, queuedBit;
byte sharers;

chan notices[ORIGINS] = [6] of { mtype, mtype, byte }; /* the code, the kind, and the ID of a reply */
byte replies[ORIGINS];                                 /* a bit for each ID that has been answered */
chan waiting = [ORIGINS] of { byte, mtype, byte };     /* the origin, the kind and the ID */

/* These only watch. */
mtype inside[ORIGINS], moving[ORIGINS]; /* the kind under which it, or its transfer, uses the memory */
bool joining;
byte unfinished;

#define uses(o, kind) (inside[o] == kind || moving[o] == kind)
#define clash(a, b)   (uses(a, Exclusive) && (inside[b] != 0 || moving[b] != 0))
#define excluded      !(clash(0, 1) || clash(1, 0) || clash(0, 2) || clash(2, 0) || clash(1, 2) || clash(2, 1))

inline take(kind, first) {
	ok = !exclusiveBit && (kind == Shared || sharers == 0) && (first || !queuedBit || !WITH(DEFERENCE_TO_QUEUE));
	if
	:: ok && kind == Shared -> sharers++
	:: ok && kind == Exclusive -> exclusiveBit = true
	:: else
	fi
}

/* It leaves in ok whether the lock is now free with requests waiting. */
inline release(kind) {
	if
	:: kind == Shared -> assert(sharers > 0); sharers--
	:: else -> assert(exclusiveBit); exclusiveBit = false
	fi;
	ok = queuedBit && !exclusiveBit && sharers == 0
}

#define answered (replies[me] & (WITH(REPLY_NUMBER) -> 1 << id : 255))

/* A process runs undisturbed from one preempt to the next, since a rendezvous ends
 * an atomic turn. One lies between any two steps that others could come between. */
chan scheduler = [0] of { bit };
#define preempt scheduler!0
active proctype anyone() { end: do :: scheduler?_ od }

inline queueFor() {
	id++;
	notices[me]!codeLock, kind, id;
	if
	:: true -> preempt; notices[me]!codeAbandon, kind, 0 /* its context ends */
	:: true -> answered -> ok = true                     /* or never does */
	fi
}

inline unlock() {
	inside[me] = 0;
	if
	:: me < DIRECT ->
		release(kind);
		if :: ok && WITH(RELEASED_NOTICE) -> notices[me]!codeReleased, 0, 0 :: else fi
	:: me >= DIRECT -> notices[me]!codeUnlock, kind, 0
	:: me >= DIRECT -> id++; notices[me]!transfer, kind, 0; notices[me]!codeUnlock, kind, id; answered
	fi
}

proctype origin(byte me; byte rounds) {
	byte id;
	mtype kind;
	bool ok;
	do
	:: rounds == 0 -> break
	:: atomic {
			rounds > 0 -> rounds--;
			if :: kind = Shared :: kind = Exclusive fi;
			if :: me < DIRECT -> take(kind, false); assert(!ok || len(waiting) <= joining) :: else fi;
			if :: !ok -> if :: me < DIRECT -> preempt :: else fi; queueFor() :: else fi;
			if :: ok -> inside[me] = kind; assert(excluded); preempt; unlock() :: else fi;
			ok = false; kind = 0; unfinished--
		}
	od
}

inline Reply(to, id) { replies[to] = replies[to] | 1 << id }

inline grant() {
	do
	:: preempt;
		if
		:: nempty(waiting) ->
			waiting?<from, kind, id>;
			take(kind, true);
			if :: ok -> waiting?from, kind, id; Reply(from, id) :: else -> break fi
		:: empty(waiting) -> queuedBit = queuedBit && !WITH(CLEARING_THE_BIT); break
		fi
	od
}

inline join() {
	assert(len(waiting) < ORIGINS);
	waiting!from, kind, id;
	if :: !WITH(BIT_BEFORE_LOOK) -> joining = true; grant(); preempt; joining = false :: else fi;
	queuedBit = WITH(QUEUED_BIT) && len(waiting) > 0;
	if :: WITH(BIT_BEFORE_LOOK) -> grant() :: else fi
}

inline applyNotice() {
	if
	:: code == codeLock -> join()
	:: code == codeReleased -> grant()
	:: else ->
		if
		:: code == codeAbandon && waiting??[eval(from), _, _] && WITH(WITHDRAWAL) -> waiting??eval(from), _, id
		:: else -> if :: code == codeUnlock || WITH(RELEASE_ON_ABANDON) -> release(kind) :: else fi
		fi;
		if :: id != 0 -> Reply(from, id) :: else fi;
		if :: code == codeUnlock || WITH(GRANT_AFTER_ABANDON) -> grant() :: else fi
	fi
}

/* The target's handlers, which its engine's lock runs one at a time. */
proctype target() {
	byte from, id, held[ORIGINS]; /* the ID of an unlock that waits for a transfer */
	mtype code, kind;
	bool ok;
end:
	do
	:: atomic { /* Control */
			if
			:: nempty(notices[0]) -> from = 0
			:: nempty(notices[1]) -> from = 1
			:: nempty(notices[2]) -> from = 2
			fi;
			notices[from]?code, kind, id;
			if
			:: code == transfer -> moving[from] = kind; assert(excluded)
			:: code == codeUnlock && moving[from] != 0 && WITH(HOLDING_THE_UNLOCK) -> held[from] = id
			:: else -> applyNotice()
			fi;
			from = 0; id = 0; code = 0; kind = 0; ok = false
		}
	:: atomic { /* Drained */
			if
			:: moving[0] != 0 -> from = 0
			:: moving[1] != 0 -> from = 1
			:: moving[2] != 0 -> from = 2
			fi;
			code = codeUnlock; kind = moving[from]; id = held[from];
			moving[from] = 0; held[from] = 0;
			if :: id != 0 -> applyNotice() :: else fi;
			from = 0; id = 0; code = 0; kind = 0; ok = false
		}
	od
}

inline start(me, rounds) { unfinished = unfinished + rounds; run origin(me, rounds) }

init {
	atomic {
		run target();
#ifdef TWICE
		start(0, 2); start(1, 1)
#else
		start(0, 1); start(1, 1); start(2, 1)
#endif
	}
	timeout;
	assert(unfinished == 0);
	assert(!exclusiveBit && !queuedBit && sharers == 0 && len(waiting) == 0)
}
