/*
 * The sleep and wake protocol of one rank: lock.go, wait.go, spin.go, park.go, turn.go,
 * idle.go and progress.go, with the inline paths of ../pt2pt/inline.go and the knocks of
 * ../transport/shmlink/link.go. Inlines bear the names of the functions that they stand
 * for. wake_test.go runs it.
 *
 * It shows that whenever the ranks are at rest, no caller waits for a message that has
 * been sent, no frame waits for room, and no urgent frame lies unread. A further call,
 * message or cancellation may come, but nothing may depend on one.
 *
 * Whatever the code decides by a clock or a count is a free choice here, and so is the
 * order within a queue of parked callers. The alarm fires at any time once it is set. A
 * poll delivers one frame, which is the least that a mesh does. Go's atomics are
 * sequentially consistent, as spin is.
 *
 * link.pml has the steps within link.wake, a second sender and the announced bits. Closing,
 * departures, TCP with the frames that it holds back, long transfers, signals with several
 * waiters, and the parking inside the mutex are left out. So is how long anything takes: a
 * rank is not at rest while a caller polls, and that one always may go to sleep.
 *
 * To keep the states few, rank 0 has a whole engine, and its peer is reduced to what the
 * other scenes show that an engine does. And a goroutine runs undisturbed from one preempt
 * to the next. One precedes each access to shared memory, unless a delay there could not
 * be told from a delay somewhere else.
 *
 * Define one scene (see init), and WITHOUT as a step to remove, if any.
 */

/* Wake-ups. */
#define MISSED_FLAG        1  /* a wake-up that finds the lock taken leaves word */
#define UNLOCK_CATCH_UP    2  /* which Unlock heeds */
#define PARK_CATCH_UP      3  /* and so does a caller about to park */
#define TICK_MARKS_DIRTY   4  /* and a tick that takes the word leaves a poll owed */
#define STAYS_WOKEN        5  /* and further polls, until one finds nothing */
#define SECOND_LOOK        6  /* a poll follows the arming */
#define DISARM             7  /* a waking has used up what was armed */
#define TAKE_OVER_DISARMS  8  /* so that the next arming publishes a new filter */
/* What sets chores. */
#define TAKE_OVER_CHORES   9
#define VACATE_CHORES      10
#define NOTIFY_CHORES      11
#define RESUME_CHORES      12
#define AWAIT_CHORES       13
#define BUSY_CHORES        14
#define END_TURN_CHORES    15
#define CHORES_REMAIN      16 /* after leave, while a peer is busy */
/* What relies on the alarm. */
#define ALARM_FOR_ARMING   17
#define FINAL_ARMS         18 /* a final leave does not put off arming */
#define FINAL_ENDS_LATER   19 /* and clears armLater even if it leaves arming to an unparked caller */
#define ALARM_FOR_TURN     20
#define FINAL_ENDS_TURN    21 /* a wake-up ends a long turn, as does any final leave */
#define TICK_ENDS_TURN     22 /* when it takes what may be the alarm's wake-up */
#define TURN_KEEPS_ALARM   23 /* a tick does not stop the alarm of a long turn */
/* Frames, room and knocks. */
#define RING_FOR_FRAME     24
#define RING_FOR_ROOM      25
#define KNOCK_WHEN_FULL    26
#define FINAL_KNOCK        27 /* a rank that expects no caller knocks at once */
#define ALARM_FOR_KNOCK    28
#define ALARM_FOR_ROUNDS   29
#define LOOK_AFTER_KNOCK   30 /* which may have found room */
#define ENQUEUE_DIRTY      31 /* the link has yet to hear that a frame waits for room */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(step) (WITHOUT != step)

/* The frames that a ring holds. */
#if defined(ONE_RECEIVER) || defined(BLOCKED_SENDER) || defined(IMPATIENT_SENDER) || \
	defined(BLOCKED_BESIDE_SLEEPER) || defined(SENDER_IN_LONG_TURN)
#define ROOM 1
#else
#define ROOM 4
#endif

/* In the crowded scenes no urgent frame comes to rank 0. So they do without wakeOnUrgent,
 * asleep and recallSleeper, which serve such frames and multiply the states by ten. */
#if defined(THREE_SLEEPERS) || defined(LAZY_ARMING) || defined(LONG_TURN) || \
	defined(BLOCKED_BESIDE_SLEEPER) || defined(URGENT_BESIDE_SLEEPER) || defined(SENDER_IN_LONG_TURN)
#define CROWDED true
#else
#define CROWDED false
#endif

#define OnUrgent 1
#define OnFrame  2
#define OnTopic  4
#define OnRoom   8

/* A bit stands for a caller, for the message that it waits for, and for the topic of that.
 * No caller waits for a stray message. A request is urgent, and its handler answers. */
#define A       1
#define B       2
#define C       4
#define stray   8
#define request 16

/* What a caller does once it has sent its frames. */
#define leaves    0
#define waits     1
#define mayCancel 2
#define usesDone  3
#define passes    4 /* it polls, or takes a message inline from some other neighbour */

/* Between ranks, by owner. */
chan ring[2] = [ROOM] of { byte, byte }; /* written by the owner: a frame, and seen or 0 */
byte released[2];                        /* how far it has freed the other's ring */
byte interest[2];
bool bell[2];
byte filter; /* rank 0's */

/* Each rank's end of the link. */
bool unread[2], blocked[2], answering[2];
byte written[2], read[2], seen[2], urgentEnd[2], knockedAt[2];

/* Between the goroutines of rank 0. */
bool locked, missed, alarm;

/* Guarded by its lock. */
#define vacant   0
#define polling  1
#define yielding 2
byte poller, armed;
bool chores, dirty, woken, busy, wakeOnUrgent, asleep, armLater, polled, longTurn;
byte ready, standby, sleeping, unparked, awaited; /* sets of callers */
byte arrived;                                     /* and of messages */
byte backlog, queued;                             /* how many frames, all of one kind */

/* For the check. */
byte running; /* goroutines that will go on by themselves */
byte waiting; /* callers that have yet to be told of their messages */

/* For the scenes. */
byte returned;
byte anyTopic; /* callers that use Wait, not WaitFor */

/* A rendezvous ends the sender's atomic turn, and hands it to the receiver. */
chan scheduler = [0] of { bit };
#define preempt scheduler!0
active proctype anyone() { end: do :: scheduler?_ od }

#define peer             (1 - me)
#define hasRoom(me)      (written[me] - released[1 - me] < ROOM)
#define knockPending(me) (unread[me] && seen[me] < urgentEnd[me] || blocked[me] && knockedAt[me] != written[me])

#define topics    (standby | sleeping | awaited)
#define attended  (poller != vacant || unparked || longTurn)
#define othersDue (unparked || ready && !longTurn)
#define over      (arrived & self)
#define mayGiveUp (then == mayCancel)

inline choose(one, set) {
	if
	:: set & A -> one = A
	:: set & B -> one = B
	:: set & C -> one = C
	:: set & stray -> one = stray
	:: set & request -> one = request
	fi
}

/* The link. */

inline ringDoorbell(me) { bell[peer] = true; unread[me] = false; knockedAt[me] = written[me] }

inline wake(me, events) {
	preempt;
	if :: interest[peer] & (events) -> ringDoorbell(me); interest[peer] = 0 :: else fi
}

#define eventsOf(frame) (OnFrame | (frame == request -> OnUrgent : 0) | (frame & filter -> OnTopic : 0))

/* With isWatched, which here says no more than that there is no interest. */
inline alert(me, frame) {
	preempt;
	if
	:: interest[peer] & eventsOf(frame) && (frame == request || WITH(RING_FOR_FRAME)) -> ringDoorbell(me); interest[peer] = 0
	:: else
	fi
}

/* SendShort, whose frame carries no seen, or sendFull if the frame is urgent or follows the
 * reading of one that is. */
inline commit(me, frame) {
	if
	:: frame == request || answering[me] -> ring[me]!frame, read[me]; answering[me] = false
	:: else -> ring[me]!frame, 0
	fi;
	written[me]++;
	if :: frame == request -> unread[me] = true; urgentEnd[me] = written[me] :: else fi;
	alert(me, frame)
}

inline refuse(me) {
	if
	:: !blocked[me] ->
		blocked[me] = true;
		knockedAt[me] = (WITH(KNOCK_WHEN_FULL) -> written[me] - 1 : written[me]);
		wake(me, OnFrame | OnTopic | OnUrgent)
	:: else
	fi
}

inline Flush(me) {
	if :: blocked[me] -> preempt; blocked[me] = !hasRoom(me) :: else fi
}

inline Knock(me, force) {
	if
	:: !(force) /* the peer has not been slow yet */
	:: true ->
		preempt;
		seen[me] = (released[peer] > seen[me] -> released[peer] : seen[me]);
		Flush(me);
		if :: knockPending(me) -> if :: ringDoorbell(me) :: !(force) /* it has just moved */ fi :: else fi
	fi
}

inline open(me) {
	ring[peer]?frame, theirs;
	read[me]++;
	seen[me] = (theirs > seen[me] -> theirs : seen[me]);
	theirs = 0;
	answering[me] = answering[me] || frame == request
}

inline Release(me) {
	if
	:: frame == request || read[me] - released[me] == ROOM ->
		frame = 0;
		preempt;
		released[me] = read[me];
		wake(me, (WITH(RING_FOR_ROOM) -> OnRoom : 0))
	:: else -> frame = 0
	fi
}

/* Sending and progress. */

inline markDirty() { dirty = true; chores = true }
inline markBusy()  { chores = chores || !busy && WITH(BUSY_CHORES); busy = true }
inline review()    { busy = knockPending(0) || blocked[0] || backlog > 0 }

inline Post(kind) {
	queued = kind;
	preempt;
	if
	:: backlog == 0 && hasRoom(0) -> commit(0, queued); if :: kind == request && unread[0] -> markBusy() :: else fi
	:: else -> if :: backlog == 0 -> refuse(0) :: else fi; backlog++; markBusy()
	fi
}

/* With the Enqueue that follows if it declines. */
inline trySend() {
	queued = stray;
	preempt;
	if
	:: backlog == 0 && hasRoom(0) -> commit(0, stray)
	:: else -> backlog++; markBusy(); if :: backlog == 1 && WITH(ENQUEUE_DIRTY) -> markDirty() :: else fi
	fi
}

inline flush() {
	if
	:: busy ->
		if :: blocked[0] -> Flush(0); moved = moved || !blocked[0] :: else fi;
		do
		:: !blocked[0] && backlog > 0 ->
			preempt;
			if :: hasRoom(0) -> backlog--; moved = true; commit(0, queued) :: else -> refuse(0) fi
		:: else -> break
		od;
		review()
	:: else
	fi
}

inline dequeue(w) { ready = ready & ~w; standby = standby & ~w; sleeping = sleeping & ~w }

inline Notify(w) {
	arrived = arrived | w;
	if
	:: (standby | sleeping) & w -> dequeue(w); ready = ready | w; chores = chores || WITH(NOTIFY_CHORES)
	:: awaited & w -> awaited = awaited & ~w; waiting = waiting & ~w
	:: else
	fi
}

/* The bodies of poll and leave are processes that the lock's holder calls and waits for. As
 * inlines they would multiply into a verifier that takes minutes to compile. Here poll also
 * stands for progress, and pollRings is the part of it that WaitBriefly does. */
chan pollCall = [0] of { bool };
chan pollReturn = [0] of { bool };
chan leaveCall = [0] of { bool };
chan leaveReturn = [0] of { bool };
inline poll(result)      { pollCall!true; pollReturn?result }
inline pollRings(result) { pollCall!false; pollReturn?result }
inline leave(final)      { leaveCall!final; leaveReturn?_ }

active proctype pollBody() {
	bool whole, moved;
	byte frame, theirs;
end:
	do
	:: atomic {
			pollCall?whole;
			moved = false;
			if :: whole -> dirty = false; flush() :: else fi;
			preempt;
			if
			:: nempty(ring[1]) ->
				open(0);
				moved = true;
				if :: frame == request -> Post(stray) :: else -> Notify(frame) fi;
				Release(0);
				flush();
				if :: whole && woken && WITH(STAYS_WOKEN) -> markDirty() :: else fi
			:: empty(ring[1])
			fi;
			woken = woken && (dirty || !whole);
			whole = false;
			if :: moved -> moved = false; pollReturn!true :: else -> pollReturn!false fi
		}
	od
}

/* Leaving the engine. */

inline watch() {
	if :: armed -> preempt :: else fi;
	interest[0] = armed;
	filter = (armed & OnTopic -> topics : 0)
}

inline arm(events) {
	if :: armed != events -> armed = events; watch() :: else fi
}

inline endTurn()   { chores = chores || longTurn && WITH(END_TURN_CHORES); longTurn = false }
inline checkTurn() { if :: longTurn -> endTurn() :: true fi }

inline keepAlarm(needed) { alarm = alarm || !longTurn && needed }

inline unpark(w) { dequeue(w); unparked = unparked | w }

inline passOn() {
	if
	:: !unparked && !longTurn && ready -> choose(next, ready)
	:: !unparked && !longTurn && !ready && standby && poller == vacant -> choose(next, standby)
	:: else
	fi;
	unpark(next);
	next = 0
}

inline putOffArming() {
	if
	:: polled -> polled = false; if :: armLater = false :: armLater = true; keepAlarm(WITH(ALARM_FOR_ARMING)) fi
	:: !polled && (knockPending(0) || blocked[0]) -> if :: armLater = false :: true fi
	:: else
	fi
}

/* Engine.interest. Without FINAL_ENDS_LATER, armLater is cleared here and not by leave. */
inline wantedInterest() {
	want = (wakeOnUrgent -> OnUrgent : 0) | (blocked[0] -> OnRoom : 0);
	armLater = armLater && !(final && WITHOUT == FINAL_ENDS_LATER);
	if :: topics -> putOffArming() :: else fi;
	if
	:: topics && !armLater -> want = want | (topics & anyTopic -> OnFrame : OnTopic) | (asleep -> OnUrgent : 0)
	:: else
	fi
}

inline sendDueKnocks(final) {
	if
	:: knockPending(0) ->
		Knock(0, final && WITH(FINAL_KNOCK));
		keepAlarm(!final && WITH(ALARM_FOR_KNOCK))
	:: else
	fi
}

inline doChores() {
	do
	:: passOn();
		if
		:: poller == polling -> break
		:: poller != polling && dirty -> /* out of rounds */
			alarm = alarm || WITH(ALARM_FOR_ROUNDS);
			break
		:: poller != polling && dirty ->
			poll(moved);
			dirty = dirty || moved;
			moved = false
		:: else ->
			review();
			if :: attended -> sendDueKnocks(false); break :: else fi;
			wantedInterest();
			if
			:: want & ~armed -> arm(want); want = 0; dirty = WITH(SECOND_LOOK)
			:: else ->
				want = 0;
				if :: blocked[0] -> watch() :: else fi;
				sendDueKnocks(final);
				break
			fi
		fi
	od
}

active proctype leaveBody() {
	bool final, moved;
	byte want, next;
end:
	do
	:: atomic {
			leaveCall?final;
			if
			:: final ->
				armLater = armLater && !(WITH(FINAL_ARMS) && WITH(FINAL_ENDS_LATER));
				polled = false;
				if :: WITH(FINAL_ENDS_TURN) -> endTurn() :: else fi;
				dirty = dirty || busy && !attended
			:: else
			fi;
			doChores();
			chores = dirty || busy && WITH(CHORES_REMAIN);
			final = false;
			leaveReturn!false
		}
	od
}

/* The lock, and wake-ups. */

inline Lock()   { preempt; !locked -> locked = true }
inline unlock() { preempt; locked = false }

inline recallSleeper() {
	if
	:: sleeping && !attended && !CROWDED -> choose(next, sleeping); dequeue(next); standby = standby | next; next = 0
	:: true
	fi
}

/* The body of catchUp's loop. */
inline serve(knocked) {
	locked = true;
	missed = false;
	if :: WITH(DISARM) -> arm(0) :: else fi;
	if :: WITH(FINAL_ENDS_TURN) -> endTurn() :: else fi;
	dirty = true;
	woken = true;
	wakeOnUrgent = wakeOnUrgent || knocked && poller != polling && !CROWDED;
	recallSleeper();
	leave(true);
	unlock()
}

inline catchUp(knocked) {
	do
	:: missed -> preempt; if :: !locked -> serve(knocked) :: else -> break fi
	:: else -> break
	od
}

inline Unlock() {
	if :: chores -> leave(false) :: else fi;
	unlock();
	if :: WITH(UNLOCK_CATCH_UP) -> catchUp(false) :: else fi
}

/* The goroutines of the bell and of the alarm are divided here by what they find: the lock
 * free, or the lock taken. */
active proctype waker() {
	bool isBell;
	byte next;
end:
	do
	:: atomic {
			if
			:: !locked && bell[0] -> bell[0] = false; isBell = true
			:: !locked && alarm -> alarm = false
			fi;
			running++;
			serve(isBell);
			catchUp(isBell);
			isBell = false;
			running--
		}
	od
}

active proctype misser() {
end:
	do
	:: atomic { locked && bell[0] -> bell[0] = false; missed = WITH(MISSED_FLAG) }
	:: atomic { locked && alarm -> alarm = false; missed = WITH(MISSED_FLAG) }
	od
}

/* Waiting. */

inline takeOver() {
	wakeOnUrgent = false;
	asleep = false;
	polled = true;
	chores = chores || topics && WITH(TAKE_OVER_CHORES);
	if :: WITH(TAKE_OVER_DISARMS) -> arm(0) :: else fi
}

#define mayWatchRings (!dirty && poller == vacant && !othersDue && !(busy && (backlog > 0 || blocked[0])))

inline WatchRings() {
	checkTurn();
	if :: armed || wakeOnUrgent || topics -> takeOver() :: else fi
}

/* With tryRecv. Any frame but the caller's own stays where it is. */
inline awaitSender() {
	if
	:: mayWatchRings ->
		WatchRings();
		preempt;
		if :: ring[1]?[eval(self), _] -> open(0); arrived = arrived | self; Release(0) :: else fi
	:: true
	fi
}

inline WaitBriefly() {
	do
	:: !over && mayWatchRings ->
		WatchRings();
		pollRings(moved);
		if :: moved -> moved = false :: else -> break fi
	:: break
	od
}

inline Poll() {
	takeOver();
	checkTurn();
	do :: poll(moved); if :: moved -> moved = false :: moved = false; break fi od
}

inline Await() {
	awaited = awaited | self;
	arm(0);
	chores = chores || WITH(AWAIT_CHORES);
	armLater = false;
	polled = false
}

/* It stands for yieldToSystem too. */
inline mayLend() { if :: unlock(); Lock() :: true fi }

inline yieldToGoroutines() {
	poller = yielding;
	chores = true;
	unlock();
	Lock();
	poller = polling;
	takeOver()
}

inline tick() {
	checkTurn();
	preempt;
	if
	:: missed ->
		missed = false;
		if :: WITH(TICK_ENDS_TURN) -> endTurn() :: else fi;
		if :: WITH(TICK_MARKS_DIRTY) -> woken = true; markDirty() :: else fi
	:: else
	fi;
	dirty = dirty || busy && WITH(LOOK_AFTER_KNOCK);
	if :: busy && knockPending(0) -> Knock(0, false) :: else fi;
	if :: alarm && !(longTurn && WITH(TURN_KEEPS_ALARM)) -> alarm = false :: true fi;
	if :: !moved -> idle = true :: true fi
}

inline vacate() { poller = vacant; chores = chores || topics && WITH(VACATE_CHORES) }

inline spin() {
	if :: poller != polling -> takeOver() :: else fi;
	if
	:: poller == polling
	:: poller == yielding || poller == vacant && othersDue -> poll(_)
	:: else ->
		poller = polling;
		do
		:: mayLend();
			if :: over || idle || unparked -> break :: else fi;
			poll(moved);
			if :: over || othersDue -> break :: else fi;
			if
			:: mayGiveUp -> ended = true; break
			:: tick()
			:: true
			fi;
			moved = false;
			if :: yieldToGoroutines() :: true fi
		od;
		moved = false;
		vacate()
	fi
}

inline beginTurn() { longTurn = !unparked; alarm = alarm || longTurn && WITH(ALARM_FOR_TURN) }

inline resume() {
	if
	:: unparked & self ->
		unparked = unparked & ~self;
		if
		:: ready || standby ->
			if
			:: beginTurn()
			:: true
			:: poll(_); unparked = unparked | ready; ready = 0 /* it is late */
			fi
		:: else
		fi
	:: else -> dequeue(self); ended = true
	fi
}

inline park() {
	if
	:: idle -> asleep = !CROWDED; sleeping = sleeping | standby | self; standby = 0
	:: !idle -> standby = standby | self
	:: sleeping = sleeping | self /* it has had its turns, or works in the background */
	fi;
	idle = false;
	leave(true);
	unlock();
	if :: WITH(PARK_CATCH_UP) -> catchUp(false) :: else fi;
	running--;
	preempt;
endParked:
	(unparked & self || mayGiveUp) && !locked -> locked = true;
	running++;
	chores = chores || WITH(RESUME_CHORES);
	asleep = false;
	resume()
}

inline wait() {
	do
	:: !over && !ended ->
		spin();
		if :: mayGiveUp -> ended = true :: true fi;
		if :: !over && !ended -> park() :: else -> idle = false fi;
		if :: mayGiveUp -> ended = true :: true fi
	:: else -> break
	od;
	ended = false
}

/* A caller makes one call, and then computes for ever. */
proctype caller(byte self; byte kind; byte frames; byte then) {
	bool moved, idle, ended;
	byte frame, theirs, next;
	atomic {
		!locked -> locked = true;
		running++;
		do
		:: frames > 0 -> frames--; if :: Post(kind) :: kind == stray -> trySend() fi
		:: else -> break
		od;
		if
		:: then == waits || then == mayCancel ->
			waiting = waiting | self;
			if :: !over -> awaitSender(); WaitBriefly(); wait() :: else fi;
			waiting = waiting & ~self
		:: then == usesDone ->
			Poll();
			if :: !over -> waiting = waiting | self; Await() :: else fi
		:: then == passes -> if :: Poll() :: mayWatchRings -> WatchRings() fi
		:: then == leaves
		fi;
		Unlock();
		returned = returned | self;
		running--
	}
}

/* The peer as a mere sender. It sends a set of frames in any order, knocks when a knock
 * is pending, and waits for room. */
proctype sender(byte frames) {
	byte frame;
end:
	do
	:: atomic {
			frames && (!blocked[1] || hasRoom(1)) ->
			running++;
			blocked[1] = false;
			if
			:: hasRoom(1) -> choose(frame, frames); frames = frames & ~frame; commit(1, frame); frame = 0
			:: else -> refuse(1)
			fi;
			if :: knockPending(1) -> Knock(1, true) :: else fi;
			running--
		}
	od
}

/* The peer as a mere reader. It reads when its bell rings, and perhaps once besides. It
 * answers a request with A's message. */
proctype reader() {
	bool looks = true, all;
	byte frame, theirs;
end:
	do
	:: atomic {
			if :: bell[1] -> bell[1] = false; all = true :: looks -> looks = false fi;
			running++;
			do
			:: preempt;
				if :: nempty(ring[0]) -> open(1) :: empty(ring[0]) -> break fi;
				if :: frame == request -> commit(1, A) :: else fi;
				Release(1);
				if :: all :: else -> break fi
			od;
			all = false;
			running--
		}
	od
}

#define atRest       (running == 0 && !unparked && !bell[0] && !bell[1] && !alarm)
#define forgotten(w) (waiting & w && (arrived & w || ring[1]??[w, _]))

active proctype check() {
end:
	do
	:: atomic {
			atRest ->
			assert(!forgotten(A) && !forgotten(B) && !forgotten(C));
			assert(backlog == 0 && !(blocked[1] && !hasRoom(1)));
			assert(!ring[0]??[request, _] && !ring[1]??[request, _])
		}
	od
}

inline start(self, then)                { run caller(self, 0, 0, then) }
inline startSender(self, kind, n, then) { run caller(self, kind, n, then) }
inline startReader()                    { if :: interest[1] = OnUrgent :: true fi; run reader() }

/* The scene goes on once this caller sleeps. */
inline startAsleep(self) { start(self, waits); sleeping & self && atRest }

init {
	atomic {
#if defined(ONE_RECEIVER)
		/* Two messages go through a full ring to a caller that waits for one of them. */
		run sender(A | stray);
		if :: anyTopic = A :: true fi;
		if :: start(A, waits) :: start(A, usesDone) fi
#elif defined(TWO_RECEIVERS)
		/* Two callers wait for messages of different topics. */
		run sender(A | B);
		start(A, waits);
		start(B, waits)
#elif defined(THREE_SLEEPERS)
		/* Three callers sleep, and their messages come. */
		startAsleep(A);
		startAsleep(B);
		startAsleep(C);
		run sender(A | B | C)
#elif defined(LENT_LOCK)
		/* A caller waits for a message, while another waits and gives up. */
		run sender(A);
		if :: start(A, waits) :: start(A, usesDone) fi;
		start(B, mayCancel)
#elif defined(LAZY_ARMING)
		/* A call passes by two sleepers, as their messages come. */
		startAsleep(A);
		startAsleep(B);
		run sender(A | B);
		start(C, passes)
#elif defined(LONG_TURN)
		/* One of two sleepers returns, calls again, and waits until it gives up. */
		startAsleep(A);
		startAsleep(B);
		run sender(A | B);
		returned & A;
		start(C, mayCancel)
#elif defined(COMPUTING_RECEIVER)
		/* An urgent frame goes to a rank that computes, or is about to. */
		run sender(request);
		if :: start(A, mayCancel) :: start(A, passes) :: start(A, leaves) fi
#elif defined(KNOCKED_POLLER)
		/* It goes with a message that ends a wait, and with one that does not. */
		run sender(A | stray | request);
		start(A, waits)
#elif defined(URGENT_SENDER)
		/* An urgent frame is sent by a caller that waits for the answer, or does not. */
		startReader();
		if :: startSender(A, request, 1, waits) :: startSender(A, request, 1, leaves) fi
#elif defined(BLOCKED_SENDER)
		/* A caller sends more than fits, and leaves. Another call may pass by. */
		startReader();
		startSender(A, stray, 2, leaves);
		start(B, passes)
#elif defined(IMPATIENT_SENDER)
		/* A caller sends more than fits, and waits for something else until it gives up. */
		startReader();
		startSender(A, stray, 2, mayCancel)
#elif defined(BLOCKED_BESIDE_SLEEPER)
		/* A caller sends more than fits, and leaves, as a sleeper's message comes. */
		startAsleep(B);
		run reader();
		run sender(B);
		startSender(A, stray, 2, leaves)
#elif defined(URGENT_BESIDE_SLEEPER)
		/* A caller sends an urgent frame, whose answer a sleeper waits for. */
		startAsleep(A);
		run reader();
		if :: startSender(B, request, 1, leaves) :: startSender(B, request, 1, mayCancel) fi
#elif defined(SENDER_IN_LONG_TURN)
		/* One of two sleepers has a long turn, in which it sends more than fits or an
		 * urgent frame, and leaves. */
		startAsleep(A);
		startAsleep(B);
		run sender(A | B);
endUnlessLong:
		returned & A && longTurn;
		run reader();
		if :: startSender(C, stray, 2, leaves) :: startSender(C, request, 1, leaves) fi
#else
#error no scene
#endif
	}
}
