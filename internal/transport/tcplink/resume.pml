/*
 * The sessions of one link, and the stream that outlasts them (dial.go, accept.go, resume.go).
 *
 * Both ends may dial at once, and end 0 sends BYTES bytes. RESETS times, any connection breaks:
 * what is on its way is lost, and one end or both are told. The other learns when it writes, or
 * when its beats find the link stalled. Time passes only when nothing else can happen.
 *
 * It asserts that each byte arrives once and in order, that no end resumes at a byte that the
 * other has dropped, and that the link settles, within a bounded number of connections, with
 * all delivered. WITHOUT names a step to leave out.
 */

#define REWIND 1       /* writing goes on from where the peer says */
#define DROP_OLD 2     /* the old data connection is not read once the position is told */
#define SAME_SESSION 3 /* the end of an earlier session's data connection starts no dial */
#define TIE_BREAK 4    /* the lower rank refuses a claim that crosses its own */
#define STALL 5        /* a stalled link is redialled */
#ifndef WITHOUT
#define WITHOUT 0
#endif

#define CONNS (5 + 4 * RESETS)

mtype = { DIALLING, PAUSED, CLAIMING, ESTABLISHED, CLAIM, AGREE, YIELD, DATA, POSITION, BYTE, ACK };

/* Each connection has two ends. The number 0 stands for none. */
#define at(c, e) (2 * (c) + (e))
chan inbox[2 * CONNS + 2] = [3] of { mtype, byte };
bool broken[CONNS + 1], told[2 * CONNS + 2], closed[2 * CONNS + 2];
byte conns, resets;

mtype phase[2] = DIALLING;
byte session[2], latest[2], claimed[2], control[2], socket[2], socketSession[2], oldSocket;
bool wantsData[2], hasData[2], flowing[2];
byte sent, acked, received, reported;

hidden mtype kind;
hidden byte n, fresh, c;

#define has(c, e, k) (c != 0 && inbox[at(c, e)]?[k, _])
#define ended(c, e) (c != 0 && told[at(c, e)] && len(inbox[at(c, e)]) == 0)
#define settled (flowing[0] && flowing[1] && socket[0] == socket[1] && !broken[socket[0]] && \
	control[0] != 0 && control[0] == control[1] && !broken[control[0]])

inline drain(i) {
	do
	:: len(inbox[i]) > 0 -> inbox[i]?_, _
	:: else -> break
	od;
	skip
}

inline write(conn, k, value) {
	if
	:: broken[conn] || closed[at(conn, 1 - e)] -> told[at(conn, e)] = true
	:: else -> inbox[at(conn, 1 - e)]!k, value
	fi
}

inline close(conn) {
	if
	:: conn != 0 ->
		closed[at(conn, e)] = true;
		told[at(conn, 1 - e)] = told[at(conn, 1 - e)] || !broken[conn];
		drain(at(conn, e));
		conn = 0
	:: else
	fi
}

inline connect() { assert(conns < CONNS); conns++; fresh = conns }

inline redial() {
	if
	:: phase[e] == ESTABLISHED -> phase[e] = DIALLING; wantsData[e] = false
	:: else
	fi
}

inline establish(conn, number) {
	close(control[e]);
	control[e] = conn; session[e] = number; phase[e] = ESTABLISHED; hasData[e] = false
}

inline attach(conn, number) {
	if
	:: phase[e] == ESTABLISHED && session[e] == number && !hasData[e] ->
		if
		:: WITHOUT == DROP_OLD && e == 1 && flowing[e] -> oldSocket = socket[e]
		:: else -> close(socket[e])
		fi;
		socket[e] = conn; socketSession[e] = number; hasData[e] = true; flowing[e] = false;
		write(conn, POSITION, e * received)
	:: else -> close(conn)
	fi
}

inline take(conn) { inbox[at(conn, e)]?kind, n; assert(n == received); received++ }

inline answer(conn) {
	has(conn, e, CLAIM) -> c = conn; inbox[at(c, e)]?kind, n;
	if
	:: phase[e] == ESTABLISHED && n < session[e] ||
	   phase[e] == CLAIMING && n <= session[e] && e == 0 && WITHOUT != TIE_BREAK ->
		write(c, YIELD, session[e]); close(c)
	:: else ->
		n = (n > session[e] -> n : session[e]) + 1;
		write(c, AGREE, n); close(claimed[e]); wantsData[e] = false; establish(c, n)
	fi
}

active [2] proctype rank() {
	byte e = _pid;
end:
	do
	:: d_step { phase[e] == DIALLING ->
		connect(); claimed[e] = fresh; phase[e] = CLAIMING;
		latest[e] = (latest[e] > session[e] -> latest[e] : session[e]);
		write(fresh, CLAIM, latest[e]) }
	:: d_step { has(claimed[e], e, AGREE) ->
		inbox[at(claimed[e], e)]?kind, n; establish(claimed[e], n); claimed[e] = 0; wantsData[e] = true }
	:: d_step { has(claimed[e], e, YIELD) ->
		inbox[at(claimed[e], e)]?kind, latest[e]; close(claimed[e]); phase[e] = PAUSED }
	:: d_step { ended(claimed[e], e) -> close(claimed[e]); phase[e] = PAUSED }
	:: d_step { wantsData[e] ->
		wantsData[e] = false; connect(); write(fresh, DATA, session[e]); attach(fresh, session[e]) }
	:: d_step { ended(control[e], e) -> close(control[e]); redial() }
	:: d_step { ended(socket[e], e) ->
		close(socket[e]); flowing[e] = false;
		if
		:: socketSession[e] == session[e] || WITHOUT == SAME_SESSION -> redial()
		:: else
		fi }
	:: d_step { has(socket[e], e, POSITION) ->
		inbox[at(socket[e], e)]?kind, n; flowing[e] = true;
		if
		:: e == 0 && WITHOUT != REWIND -> assert(acked <= n && n <= sent); acked = n; sent = n
		:: else
		fi }
	:: d_step { e == 0 && flowing[e] && sent < BYTES -> write(socket[e], BYTE, sent); sent++ }
	:: d_step { has(socket[e], e, BYTE) -> take(socket[e]) }
	:: d_step { e == 1 && has(oldSocket, e, BYTE) -> take(oldSocket) }
	:: d_step { e == 1 && flowing[e] && reported < received -> reported = received; write(socket[e], ACK, received) }
	:: d_step { has(socket[e], e, ACK) -> inbox[at(socket[e], e)]?kind, n; assert(n <= sent); acked = n }
	od
}

/* Each connection has a goroutine at either end to greet it, and may break. */
active [CONNS] proctype connection() {
	byte own = _pid - 1, e;
end:
	do
	:: d_step { has(own, 0, CLAIM) -> e = 0; answer(own) }
	:: d_step { has(own, 1, CLAIM) -> e = 1; answer(own); e = 0 }
	:: d_step { has(own, 0, DATA) || has(own, 1, DATA) ->
		e = has(own, 1, DATA); c = own; inbox[at(c, e)]?kind, n; attach(c, n); e = 0 }
	:: atomic { resets < RESETS && own <= conns && !broken[own] && !closed[at(own, 0)] && !closed[at(own, 1)] ->
		d_step { resets++; broken[own] = true; drain(at(own, 0)); drain(at(own, 1)) };
		if
		:: told[at(own, 0)] = true
		:: told[at(own, 1)] = true
		:: told[at(own, 0)] = true; told[at(own, 1)] = true
		fi }
	od
}

active proctype clock() {
	byte e;
	do
	:: atomic { timeout ->
		if
		:: phase[0] == CLAIMING || phase[1] == CLAIMING -> /* its limit has passed */
			d_step { e = phase[1] == CLAIMING; close(claimed[e]); phase[e] = PAUSED; e = 0 }
		:: else ->
			if
			:: phase[0] == PAUSED -> phase[0] = DIALLING
			:: phase[1] == PAUSED -> phase[1] = DIALLING
			:: else ->
				if
				:: settled -> assert(received == BYTES); break
				:: else -> assert(WITHOUT != STALL); select (e : 0 .. 1); phase[e] = DIALLING; e = 0
				fi
			fi
		fi }
	od
}
