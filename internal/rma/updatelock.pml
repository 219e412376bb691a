/*
 * The update lock of one part of a window: updatelock.go, and osc/update.go and osc/postponed.go,
 * which use it. Inlines bear the names of the functions that they stand for.
 * updatelock_test.go runs it.
 *
 * Two neighbours each update the part directly, with a long update or a short one. Any wait may
 * run out of time at any moment, which is how a stopped process looks to the others. An update that
 * cannot have the lock travels to the owner, as does one from a rank on another host, and a
 * flush follows it.
 *
 * It shows that vectors are combined only while nobody else updates, that every update is applied
 * once and before its flush is answered, that every flush is answered, and that the words end as zero.
 *
 * The count of those waiting only decides who goes first, and is left out. So are pauses, and
 * broken windows, whose postponed frames are dropped.
 *
 * Define COUNTS as 2, or as 1 for ranks that use the same count, and WITHOUT as a step to remove,
 * if any. With TWICE the first neighbour updates a second time, and there is no other host.
 */

#define COUNT_BEFORE_LOOK   1 /* a sharer counts itself before it reads the state */
#define BIT_BEFORE_COUNTS   2 /* and the other sets the state before it reads the counts */
#define UNSHARING           3 /* a sharer that finds the bit takes its count back */
#define RELEASE_NOTICE      4
#define NOTICE_ON_SHARING   5 /* also from one that gives up being alone, and shares */
#define OWN_NOTICE          6 /* the owner tells itself if the release has come already */
#define KEEPING_ORDER       7 /* a flush is postponed behind its update */
#define CLEARING_THE_BIT    8
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(step) (WITHOUT != step)

#define ORIGINS 3
#define OWNER   3

mtype = { update, flush, codeUpdatable, Alone, Shared };

bool aloneBit, postponedBit;
byte counts[COUNTS];
#define own counts[me % COUNTS]

chan frames = [8] of { mtype, byte }; /* to the owner, with their origin */
chan backlog = [8] of { mtype, byte };
bool answered[ORIGINS];

/* These only watch. */
byte alone, sharing, unapplied[ORIGINS], unfinished;

inline TryShare() {
	if
	:: WITH(COUNT_BEFORE_LOOK) ->
		own++;
		if :: !aloneBit -> hold = Shared :: else -> if :: WITH(UNSHARING) -> own-- :: else fi fi
	:: else -> if :: !aloneBit -> own++; hold = Shared :: else fi
	fi
}

inline readCounts() {
	do
	:: d_step { i < COUNTS && counts[i] == 0 -> i++ }
	:: d_step { i == COUNTS -> hold = Alone; i = 0 }; break
	:: d_step { i < COUNTS && counts[i] != 0 -> i = 0 }; break /* time is up */
	od
}

/* The compare-and-swap fails if the state has changed since it was read. */
inline try() {
	if
	:: aloneBit || postponedBit && me != OWNER -> TryShare()
	:: true -> skip
	:: !WITH(BIT_BEFORE_COUNTS) ->
		readCounts();
		atomic { if :: hold == Alone && !aloneBit -> aloneBit = true :: else -> hold = 0 fi }
	:: d_step { !aloneBit && (!postponedBit || me == OWNER) -> aloneBit = true };
		readCounts();
		if
		:: hold != Alone -> own++; d_step { aloneBit = false; tell = postponedBit && WITH(NOTICE_ON_SHARING); hold = Shared }
		:: else
		fi
	fi
}

/* Turns that fail leave no trace, so one stands for any number. */
inline Take() { if :: TryShare() :: try() fi }

inline applyAndRelease(origin) {
	d_step {
		if :: hold == Alone -> alone++ :: else -> sharing++ fi;
		assert(alone == 0 || alone == 1 && sharing == 0);
		assert(unapplied[origin] == 1);
		unapplied[origin]--
	}
	d_step {
		if
		:: hold == Alone -> alone--; aloneBit = false; tell = postponedBit
		:: else -> sharing--; own--
		fi;
		hold = 0
	}
}

proctype origin(byte me; bool direct; byte rounds) {
	mtype hold;
	bool tell;
	byte i;
	do
	:: rounds == 0 -> break
	:: d_step { rounds > 0 -> rounds--; unapplied[me]++ };
		if :: direct -> Take() :: else fi;
		if
		:: hold != 0 ->
			applyAndRelease(me);
			atomic { if :: tell && WITH(RELEASE_NOTICE) -> frames!codeUpdatable, me :: else fi; tell = false; unfinished-- }
		:: else ->
			frames!update, me; frames!flush, me;
			d_step { answered[me] -> answered[me] = false; assert(unapplied[me] == 0); unfinished-- }
		fi
	od
}

inline Postpone() {
	atomic {
		backlog!kind, from;
		kept[from]++;
		if :: !postponing -> postponing = true; postponedBit = true; tell = !aloneBit :: else fi
	}
	atomic { if :: tell && WITH(OWN_NOTICE) -> frames!codeUpdatable, OWNER :: else fi; tell = false }
}

inline Serve() {
	if
	:: kept[from] > 0 && (kind == update || WITH(KEEPING_ORDER)) -> Postpone()
	:: else ->
		if
		:: kind == flush -> answered[from] = true
		:: else ->
			/* A handler gives up only if it has seen another hold the lock alone. */
			do :: Take(); if :: hold != 0 -> break :: hold == 0 && aloneBit -> break :: hold == 0 fi od;
			if :: hold != 0 -> applyAndRelease(from); tell = false :: else -> Postpone() fi
		fi
	fi
}

/* The owner's handlers, which its engine's lock runs one at a time. */
proctype owner() {
	byte me = OWNER, from, i, left, kept[ORIGINS];
	mtype kind, hold;
	bool tell, postponing;
end:
	do
	:: frames?kind, from;
		if
		:: kind != codeUpdatable -> Serve()
		:: else -> /* servePostponed */
			d_step { left = len(backlog); postponing = false; kept[0] = 0; kept[1] = 0; kept[2] = 0 };
			do
			:: atomic { left > 0 -> left--; backlog?kind, from }; Serve()
			:: else -> break
			od;
			if :: !postponing && WITH(CLEARING_THE_BIT) -> postponedBit = false :: else fi
		fi;
		d_step { kind = 0; from = 0 }
	od
}

inline start(me, direct, rounds) { unfinished = unfinished + rounds; run origin(me, direct, rounds) }

init {
	atomic {
		run owner();
#ifdef TWICE
		start(0, true, 2); start(1, true, 1)
#else
		start(0, true, 1); start(1, true, 1); start(2, false, 1)
#endif
	}
	timeout;
	assert(unfinished == 0);
	assert(!aloneBit && !postponedBit && counts[0] == 0 && counts[COUNTS - 1] == 0 && len(backlog) == 0)
}
