/*
 * How two senders wake one rank, through its control block: link.go, poll.go and Watch
 * of ../transport/shmlink, one access to shared memory at a time. Inlines bear the names
 * of the functions that they stand for. wake_test.go runs it.
 *
 * It shows that the rank does not stay asleep over a frame that it has asked to be woken
 * for, once the frame's sender has returned. That holds although the rank drops quiet
 * rings and changes its filter, and although the other sender is stopped for ever inside
 * wake. wake.pml relies on this, and takes wake as one step and every ring as polled.
 *
 * The engine is reduced to what wake.pml shows that it does. Go's atomics are sequentially
 * consistent, as spin is. Rings never fill, the filter is one word, and the count of
 * armings never wraps round. Urgent frames and knocks are in wake.pml.
 *
 * Define one scene, and WITHOUT as a step to remove, if any.
 */

#define RING_FIRST       1 /* wake rings before it clears */
#define ARMING_COUNT     2 /* and clears only the arming that it has read */
#define COMMIT_FIRST     3 /* isWatched follows the frame */
#define WATCHED_BIT      4 /* and reads the ring's bit */
#define WATCHED_INTEREST 5 /* and the interest */
#define ANNOUNCE_FIRST   6 /* alert sets the bit before it wakes */
#define LOOK_AFTER_DROP  7 /* dropQuiet looks at the rings that it has dropped */
#define PUBLISH_FILTER   8
#define LOOK_AFTER_WATCH 9
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(step) (WITHOUT != step)

#if defined(STOPPED_SENDER)
/* Sender 0 may stop for ever in wake. */
#define STOPS true
#elif defined(QUIET_RINGS)
/* The rank may drop any ring at any poll. */
#define DROPS true
#elif defined(SHARED_BIT)
/* The same, on a host so large that the two senders have one bit. */
#define DROPS true
#define bitOf(from) 1
#elif defined(CHANGING_FILTER)
/* Each time it sleeps, the rank waits for one of two topics, or for any frame. */
#define TOPICS true
#define FRAMES 1
#endif

#ifndef STOPS
#define STOPS false
#endif
#ifndef DROPS
#define DROPS false
#endif
#ifndef TOPICS
#define TOPICS false
#endif
#ifndef FRAMES
#define FRAMES 2 /* from each sender, at most */
#endif
#ifndef bitOf
#define bitOf(from) (1 << (from))
#endif

#define OnFrame 1
#define OnTopic 2

/* Shared. */
chan ring[2] = [FRAMES] of { bit }; /* by sender: a frame's topic */
byte interest, announced, filter;
bool bell;

/* By sender: the count of armings has moved since it read the interest. */
bool rearmed[2] = true;

/* The rank's own. */
byte polled; /* the announced bits, as last read */
byte wanted; /* a set of topics */
bool moved;

bool stopped;

/* A sender. */

inline mayStop() { if :: STOPS && me == 0 -> stopped = true; goto done :: true fi }

inline clear() {
	atomic {
		if :: interest == word && !(rearmed[me] && WITH(ARMING_COUNT)) -> interest = 0 :: else fi
	}
}

inline wake() {
	atomic { word = interest; rearmed[me] = false };
	if
	:: word & events ->
#if WITH(RING_FIRST)
		atomic { bell = true; mayStop() }; clear()
#else
		atomic { clear(); mayStop() }; bell = true
#endif
	:: else
	fi;
	atomic { word = 0; events = 0; rearmed[me] = true }
}

inline announce() {
	if :: !(announced & bitOf(me)) -> announced = announced | bitOf(me) :: else fi
}

inline eventsOf() { events = OnFrame | (filter & (1 << topic) -> OnTopic : 0) }

inline alert() {
#if WITH(ANNOUNCE_FIRST)
	announce(); eventsOf(); wake()
#else
	eventsOf(); wake(); announce()
#endif
}

inline isWatched() {
	watched = announced & bitOf(me) || !WITH(WATCHED_BIT);
	watched = watched && (interest == 0 || !WITH(WATCHED_INTEREST))
}

/* sendFull ends in the same way. */
inline SendShort() {
#if WITH(COMMIT_FIRST)
	ring[me]!topic; isWatched();
#else
	isWatched(); ring[me]!topic;
#endif
	if :: !watched -> alert() :: else fi
}

proctype sender(bit me) {
	byte frames = FRAMES, word, events;
	bit topic;
	bool watched;
	do
	:: atomic { frames > 0 -> frames--; watched = false; if :: topic = 0 :: TOPICS -> topic = 1 fi };
		SendShort()
	:: break
	od;
done:
	skip
}

/* The rank. */

inline Watch(events) {
	if :: events == OnTopic && (WITH(PUBLISH_FILTER) || filter == 0) -> filter = wanted :: else fi;
	if
	:: events != 0 -> atomic { interest = events; rearmed[0] = true; rearmed[1] = true }
	:: else -> if :: interest != 0 -> interest = 0 :: else fi
	fi
}

inline keepIfReady(from) {
	if
	:: WITH(LOOK_AFTER_DROP) && quiet & bitOf(from) && len(ring[from]) > 0 -> announced = announced | bitOf(from)
	:: else
	fi
}

inline dropQuiet() {
	atomic {
		if :: quiet = polled :: quiet = polled & 1 :: quiet = polled & 2 fi;
		announced = announced & ~quiet
	};
	keepIfReady(0);
	keepIfReady(1);
	quiet = 0
}

inline receive(from) {
	if :: atomic { polled & bitOf(from) && len(ring[from]) > 0 -> ring[from]?_; moved = true } :: else fi
}

/* With Await, which drops rings before it reads the announced bits. */
inline Poll() {
	if :: DROPS -> dropQuiet() :: true fi;
	atomic { polled = announced; moved = false };
	receive(0);
	receive(1)
}

proctype rank() {
	byte quiet;
	do
	:: Poll() /* a caller polls */
	:: if
		:: wanted = 3; Watch(OnFrame)
		:: TOPICS -> if :: wanted = 1 :: wanted = 2 fi; Watch(OnTopic)
		fi;
		moved = WITH(LOOK_AFTER_WATCH);
		do :: moved -> Poll() :: else -> break od;
		if
		:: true ->
end:		atomic { bell -> bell = false }
		:: true /* a caller takes over */
		fi;
		wanted = 0;
		Watch(0)
	od
}

#define sleptOver(from) (wanted & 1 && ring[from]??[0] || wanted & 2 && ring[from]??[1])

init {
	atomic { run rank(); run sender(0); run sender(1) };
	timeout;
	assert(stopped || !sleptOver(0));
	assert(!sleptOver(1))
}
