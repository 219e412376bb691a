package bootstrap

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/weft/weft/tcp"
)

// replyTime is how long a rank may take to read a reply before it counts as lost.
const replyTime = 30 * time.Second

// A meeting is the forming of one job. The server's lock guards it.
type meeting struct {
	conns    []*tcp.Conn
	parts    []json.RawMessage // this round's, nil where a rank has yet to send its own
	admitted int
	received int
	over     bool
	failure  *failure

	mismatches   int    // callers that knew the secret but cannot be talked to
	lastMismatch string // how the last of them differed
	lastRefusal  string // the last caller that was refused, as a hint at a time-out
}

func newMeeting(size int) *meeting {
	return &meeting{conns: make([]*tcp.Conn, size), parts: make([]json.RawMessage, size)}
}

// admit registers a rank, or returns why not. A refusal harms nobody else.
func (m *meeting) admit(c *tcp.Conn, intro *request) *failure {
	var reason string
	switch size := len(m.conns); {
	case m.failure != nil:
		return m.failure
	case intro.Size != size:
		reason = fmt.Sprintf("rank %d was given WEFT_SIZE %d, but the job's size is %d", intro.Rank, intro.Size, size)
	case intro.Rank < 0 || intro.Rank >= size:
		reason = fmt.Sprintf("there is no rank %d in a job of %d", intro.Rank, size)
	case m.conns[intro.Rank] != nil:
		reason = fmt.Sprintf("duplicate rank %d: it has already joined from %s", intro.Rank, m.conns[intro.Rank].NetConn().RemoteAddr())
	}
	if reason != "" {
		m.lastRefusal = reason
		return &failure{Reason: reason}
	}
	m.conns[intro.Rank] = c
	m.admitted++
	if m.admitted == len(m.conns) && m.mismatches == 0 {
		m.tell(&reply{Job: []byte(rand.Text())})
	}
	m.failIfMismatched()
	return nil
}

func (m *meeting) noteRefusal(caller net.Addr, err error) {
	m.lastRefusal = fmt.Sprintf("a caller from %s was refused: %v", caller, err)
	if _, ok := errors.AsType[*tcp.MismatchError](err); ok && m.admitted < len(m.conns) {
		m.mismatches++
		m.lastMismatch = m.lastRefusal
		m.failIfMismatched()
	}
}

// failIfMismatched ends a meeting that cannot succeed after a mismatch, but only when all
// ranks have come, so that each hears the reason and none waits in vain.
func (m *meeting) failIfMismatched() {
	if m.mismatches > 0 && m.admitted+m.mismatches >= len(m.conns) {
		m.fail(&failure{Reason: m.lastMismatch})
	}
}

func (m *meeting) handle(rank int, r *request) {
	switch {
	case m.over || m.failure != nil:
	case r.WhoIsMissing:
		if missing := m.missing(rank); missing != "" && (!r.OneLog || m.waitingBefore(rank) < maxWarningRanks) {
			_ = m.conns[rank].NetConn().SetWriteDeadline(time.Now().Add(replyTime))
			_ = send(m.conns[rank], &reply{Missing: missing}) // its reader reports a loss
		}
	case r.GiveUp != "":
		m.fail(&failure{Reason: m.explain(rank, r.GiveUp), Dead: r.Dead})
	case m.admitted < len(m.conns) || r.Part == nil || m.parts[rank] != nil:
		m.fail(&failure{Reason: fmt.Sprintf("rank %d spoke out of turn", rank)})
	default:
		m.parts[rank] = r.Part
		m.received++
		if m.received == len(m.conns) {
			m.over = r.Last
			m.tell(&reply{Parts: m.parts})
			clear(m.parts)
			m.received = 0
		}
	}
}

// maxWarningRanks is how many ranks that share a log say there that they are waiting.
const maxWarningRanks = 4

// waitingBefore counts the lower ranks that have come as far as one that waits.
func (m *meeting) waitingBefore(rank int) (n int) {
	for r, c := range m.conns[:rank] {
		if c != nil && (m.parts[r] != nil || m.parts[rank] == nil) {
			n++
		}
	}
	return n
}

// missing names the ranks that one is waiting for, if there are any.
func (m *meeting) missing(rank int) string {
	var missing []int
	for r, c := range m.conns {
		if r != rank && (c == nil || m.admitted == len(m.conns) && m.parts[r] == nil && m.parts[rank] != nil) {
			missing = append(missing, r)
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return NameRanks(missing)
}

// explain adds to a rank's reason for giving up the ranks it was waiting for.
func (m *meeting) explain(rank int, reason string) string {
	text := fmt.Sprintf("rank %d gave up: %s", rank, reason)
	if missing := m.missing(rank); missing != "" {
		text += "; missing " + missing
	}
	if m.lastRefusal != "" {
		text += " (" + m.lastRefusal + ")"
	}
	return text
}

func (m *meeting) lost(rank int, err error) {
	m.fail(&failure{Reason: "its connection ended while the job was forming: " + err.Error(), Dead: &rank})
}

func (m *meeting) tell(r *reply) {
	frame, err := json.Marshal(r)
	if err != nil {
		m.fail(&failure{Reason: err.Error()})
		return
	}
	for _, c := range m.conns {
		_ = c.NetConn().SetWriteDeadline(time.Now().Add(replyTime))
		if c.Send(frame) != nil {
			c.Close() // its reader reports the loss
		}
	}
}

// fail ends the meeting for every rank that has come or will.
func (m *meeting) fail(f *failure) {
	if m.over || m.failure != nil {
		return
	}
	m.failure = f
	m.over = m.admitted+m.mismatches >= len(m.conns)
	for _, c := range m.conns {
		if c != nil {
			sendFailure(c, f)
		}
	}
}
