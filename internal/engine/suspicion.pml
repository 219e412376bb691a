/*
 * Verdicts on links that carry nothing, and the spreading of their news (suspicion.go, departure.go).
 *
 * Four ranks lie on the hosts that HOSTS gives, two bits each. One rank, or its whole host, is
 * faulty: to the ranks of some other hosts it is deaf, mute or both. Its links fail together.
 * Ranks reach their verdicts in any order, and news takes any time. Probes are not modelled:
 * a rank has the evidence that they would bring at that moment.
 *
 * It asserts that no healthy rank loses another, and that in the end all have lost the faulty
 * ones. Where just one link fails, either of its ends may count as the faulty one, but not both.
 * WITHOUT names a step to leave out.
 */

#define WITNESS 1    /* a rank accuses only if another host answers it */
#define DISPUTE 2    /* a suspect that answers through a witness is not simply accused */
#ifndef WITHOUT
#define WITHOUT 0
#endif

#define bit(r) (1 << (r))
#define ALL 15
#define host(r) (HOSTS >> 2 * (r) & 3)
#define same(a, b) ((host(a) == host(b)) << b)
#define near(a) (same(a, 0) | same(a, 1) | same(a, 2) | same(a, 3))
#define neighbours(a) (near(a) & ~bit(a))
#define remote(a) (ALL & ~near(a))
#define count(m) (((m) & 1) + ((m) >> 1 & 1) + ((m) >> 2 & 1) + ((m) >> 3 & 1))

/* Sets of ranks, for each rank. */
byte drops[4]; /* those that its packets do not reach */
byte lost[4];
byte words[12]; /* at the offset of a word: those from which it is on its way */
#define CONCEDE 0
#define EVICT 4
#define SECESSION 8
byte news[16]; /* at 4 * to + from: the deaths that are on their way */
byte disputes[4], faulty;

#define passes(a, b) (!(drops[a] & bit(b)))
#define well(a, b) ((a != b && passes(a, b) && passes(b, a) && !(lost[a] & bit(b)) && !(lost[b] & bit(a))) << b)
#define reached(a) (well(a, 0) | well(a, 1) | well(a, 2) | well(a, 3))
#define trials(a) (remote(a) & ~lost[a] & ~reached(a))

hidden byte to, dead, word, told;

#define each(step) step(0); step(1); step(2); step(3)

#define tellOne(r) news[4 * r + self] = news[4 * r + self] | (to & bit(r) && passes(self, r) -> dead : 0)
inline tell(ranks, deaths) { to = ranks; dead = deaths; each(tellOne) }

#define sayOne(r) words[word + r] = words[word + r] | (to & bit(r) && passes(self, r) -> bit(self) : 0)
inline say(ranks, what) { to = ranks; word = what; each(sayOne) }

/* Links end, and their last word is sent. */
inline lose(ranks, what) { say(ranks & ~lost[self], what); lost[self] = lost[self] | to }

inline publish(ranks) {
	told = ranks & ~lost[self] & ~bit(self);
	lose(told, EVICT);
	tell(ALL & ~lost[self] & ~bit(self), told)
}

/* Peers decide at nearly the same time, so each judges by the count that the other had before. */
inline judge() {
	if
	:: reached(self) & reached(peer) && WITHOUT != DISPUTE ->
		if
		:: disputes[self] > disputes[peer] || disputes[self] == disputes[peer] && self > peer ->
			lose(remote(self), CONCEDE);
			tell(neighbours(self), bit(self))
		:: else -> publish(bit(peer))
		fi
	:: else ->
		if
		:: reached(self) & remote(self) || WITHOUT == WITNESS -> publish(bit(peer))
		:: else -> say(neighbours(self), SECESSION); lose(remote(self), CONCEDE)
		fi
	fi
}

proctype link(byte self, peer) {
end:
	do
	:: d_step { trials(self) & bit(peer) && (!passes(self, peer) || !passes(peer, self)) -> judge() }
	/* A link that the peer has ended takes a time-out to be judged, by when all news has come. */
	:: atomic { timeout && trials(self) & bit(peer) -> d_step { judge() } }
	:: d_step { news[4 * self + peer] ->
		told = news[4 * self + peer]; news[4 * self + peer] = 0;
		if
		:: !(lost[self] & bit(peer)) -> publish(told)
		:: else
		fi }
	:: d_step { words[EVICT + self] & bit(peer) ->
		words[EVICT + self] = words[EVICT + self] & ~bit(peer); lost[self] = lost[self] | bit(peer) }
	:: d_step { words[CONCEDE + self] & bit(peer) -> words[CONCEDE + self] = words[CONCEDE + self] & ~bit(peer); publish(bit(peer)) }
	:: d_step { words[SECESSION + self] & bit(peer) ->
		words[SECESSION + self] = words[SECESSION + self] & ~bit(peer);
		if
		:: lost[self] & bit(peer)
		:: else ->
			if
			:: reached(self) & remote(self) -> publish(bit(peer))
			:: else -> lose(remote(self), CONCEDE)
			fi
		fi }
	od
}

#define together(h) (!(h & 1 && lost[0] & h || h & 2 && lost[1] & h || h & 4 && lost[2] & h || h & 8 && lost[3] & h))
#define rid(h, r) (!(h & bit(r)) || lost[r] == (ALL & ~h))
#define whole(h) (together(h) && rid(h, 0) && rid(h, 1) && rid(h, 2) && rid(h, 3))

init {
	byte rank, cut, ways, a, b;
	atomic {
		select (rank : 0 .. 3);
		select (ways : 1 .. 3);
		select (cut : 1 .. ALL);
		if
		:: faulty = bit(rank)
		:: faulty = near(rank); cut = remote(rank)
		fi;
		if
		:: cut & near(rank) -> goto done
		:: else
		fi;
		for (a : 0 .. 3) {
			drops[a] = (ways & 1 && faulty & bit(a) -> cut : 0) | (ways & 2 && cut & bit(a) -> faulty : 0)
		}
		for (a : 0 .. 3) {
			disputes[a] = count(trials(a));
			for (b : 0 .. 3) {
				if
				:: a != b -> run link(a, b)
				:: else
				fi
			}
		}
	}
	/* Nothing can happen, and no trial waits for time to pass. */
	timeout && !(trials(0) | trials(1) | trials(2) | trials(3));
	a = ALL & ~faulty;
	b = ALL & ~cut;
	assert(whole(a) || count(faulty) == 1 && count(cut) == 1 && whole(b));
done:
	skip
}
