// Package roster decides who is in each generation of an elastic job.
//
// The roster stands at the job's meeting point, and every process keeps a connection to it. Each
// end sends its whole state, whenever that changes and as a heartbeat, so a connection that is made
// again needs nothing replayed. The roster keeps nothing that its members cannot tell a successor:
// one that rank 0 runs dies with it, and the next learns from them where the job was.
package roster

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/tcp"
)

// A Generation is one job in the life of an elastic one. It never changes.
type Generation struct {
	Job     string // a random name, which all the generations share
	Number  int    // from 1
	Members []Place
	// Committed is the number of the latest generation that is known to have committed, or 0.
	Committed int `json:",omitempty"`
}

// A Place is one process's in a generation. Those of a generation are in order of rank.
type Place struct {
	Rank    int
	Process string
	Leaving bool `json:",omitempty"`
	Starts  int  `json:",omitempty"` // how many processes have had the rank since one last made progress
}

// IsHandover reports whether the generation only serves to pass on what some members hold before they leave.
func (g *Generation) IsHandover() bool {
	return slices.ContainsFunc(g.Members, func(p Place) bool { return p.Leaving })
}

// index returns a rank's in Members, or -1. A nil generation has no members.
func (g *Generation) index(rank int) int {
	if g == nil {
		return -1
	}
	i, found := slices.BinarySearchFunc(g.Members, rank, func(p Place, rank int) int { return p.Rank - rank })
	if !found {
		return -1
	}
	return i
}

func (g *Generation) has(rank int, process string) bool {
	i := g.index(rank)
	return i >= 0 && g.Members[i].Process == process
}

func (g *Generation) valid() bool {
	last := -1
	for _, p := range g.Members {
		if p.Rank <= last {
			return false
		}
		last = p.Rank
	}
	return g.Number > 0 && g.Number < math.MaxInt32 && last >= 0 && last < settings.MaxRanks
}

// Sizes are the number of ranks with which a job starts, and its bounds.
type Sizes struct{ First, Least, Most int }

// A phase is how far a member has come in the last generation that it was given.
type phase uint8

const (
	waiting phase = iota // it has left that, or has had none
	forming
	running
)

// A status is what a member tells the roster.
type status struct {
	Rank    int
	Process string // a random name for this membership
	Program string // that of the operating system's process
	Sizes   Sizes
	Timeout time.Duration

	Last       *Generation `json:",omitempty"` // only at the start of a connection
	Seen       int         `json:",omitempty"` // its number
	Phase      phase       `json:",omitempty"`
	Progressed int         `json:",omitempty"` // the latest generation in which it has committed, handed over or lasted
	Committed  int         `json:",omitempty"` // and that in which it has committed
	Leaving    bool        `json:",omitempty"`
	Verdict    verdict     `json:",omitzero"` // on the whole job
}

func (s *status) valid() bool {
	z := s.Sizes
	return 1 <= z.Least && z.Least <= z.First && z.First <= z.Most && z.Most <= settings.MaxRanks && 0 <= s.Rank && s.Rank < z.Most &&
		s.Process != "" && (s.Timeout == 0 || s.Timeout >= settings.MinPeerTimeout) && (s.Last == nil || s.Last.valid())
}

// A view is what the roster tells a member.
type view struct {
	Generation *Generation `json:",omitempty"` // the latest, unless this connection has had it
	Over       bool        `json:",omitempty"`
	Waiting    string      `json:",omitempty"` // what the next one waits for
	Verdict    verdict     `json:",omitzero"`

	// Failure is the answer of a meeting point that has no roster.
	Failure *struct{ Reason string } `json:",omitempty"`
}

func (v *view) valid() bool { return v.Generation == nil || v.Generation.valid() }

// A verdict ends a membership.
type verdict struct {
	Kind   verdictKind
	Reason string `json:",omitempty"`
	Code   int    `json:",omitempty"` // that of a Failure
}

type verdictKind uint8

const (
	undecided verdictKind = iota
	finished
	failed
	dismissed // it has asked to leave, and the job goes on
	disbanded // and so have all the others
	taken     // another process has its rank for now, or another job the roster, so it should try again
)

const maxMessageBytes = 16 << 20

// beatTime returns how often each end sends, given how long it may be silent.
func beatTime(timeout time.Duration) time.Duration {
	if timeout == 0 {
		return time.Second
	}
	return min(timeout/8, time.Second)
}

// deadline returns the end of a timeout that begins now.
func deadline(timeout time.Duration) (t time.Time) {
	if timeout == 0 {
		return t
	}
	return time.Now().Add(timeout)
}

// send closes a connection on which it fails, so that its reader deals with that.
func send[M status | view](c *tcp.Conn, m M, timeout time.Duration) {
	frame, err := json.Marshal(m)
	if err != nil || c.NetConn().SetWriteDeadline(deadline(timeout)) != nil || c.Send(frame) != nil {
		c.Close()
	}
}

// A message is a pointer to a status or to a view.
type message interface{ valid() bool }

func receive(c *tcp.Conn, m message, timeout time.Duration) error {
	if err := c.NetConn().SetReadDeadline(deadline(timeout)); err != nil {
		return err
	}
	frame, err := c.Receive(maxMessageBytes)
	if err != nil {
		return err
	}
	return decode(frame, m)
}

func decode(frame []byte, m message) error {
	if err := json.Unmarshal(frame, m); err != nil || !m.valid() {
		return fmt.Errorf("a malformed message of %d bytes about the job's members", len(frame))
	}
	return nil
}
