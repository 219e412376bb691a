package coll_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/transport/board"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// moment is how long a test gives something that must not happen. A slow
// machine can make it miss a fault, but never report a false one.
const moment = 5 * time.Millisecond

// Under shrunk thresholds, few elements go eagerly and by the algorithms for
// latency, and many by rendezvous and by those for bandwidth.
const (
	few  = 1
	many = 53

	// lots take several pieces, and several rounds on the board in each.
	lots = 1103
)

var paths = []testjob.Path{testjob.Shm, testjob.TCP, testjob.Mixed}

func shrunk(path testjob.Path) testjob.Config { return testjob.Config{Path: path, Shrunk: true} }

// A member is a rank as it takes part in one communicator.
type member struct {
	*testjob.Rank
	comm     *proc.Comm
	me, size int
}

func in(r *testjob.Rank, c *proc.Comm) member { return member{r, c, c.Rank(), c.Size()} }

// inWorld adapts fn to testjob.
func inWorld(fn func(member)) func(*testjob.Rank) {
	return func(r *testjob.Rank) { fn(in(r, r.World)) }
}

// eachPath runs fn over every path with shrunk thresholds, once for each size.
func eachPath(t *testing.T, sizes []int, fn func(member)) {
	t.Helper()
	for _, path := range paths {
		for _, n := range sizes {
			if n > 2 || path != testjob.Mixed { // one rank to a host only repeats TCP
				t.Run(fmt.Sprint(path, "-", n), func(t *testing.T) { shrunk(path).Run(t, n, inWorld(fn)) })
			}
		}
	}
}

// onHosts puts rank i of a mixed job on the host that letter i names.
func onHosts(letters string) proc.Option {
	return func(g *settings.Given) {
		rank, _ := strconv.Atoi(g.Vars[settings.EnvRank])
		g.Vars[settings.EnvHost] = letters[rank : rank+1]
	}
}

func (m member) dup() member {
	c, err := m.comm.Dup(m.Ctx)
	m.Must(err)
	return in(m.Rank, c)
}

func (m member) split(color, key int) member {
	c, err := m.comm.Split(m.Ctx, color, key)
	m.Must(err)
	return in(m.Rank, c)
}

// anywhere reports whether any member passes true.
func (m member) anywhere(here bool) bool {
	found := []bool{here}
	m.Must(coll.Allreduce(m.Ctx, m.comm, found, found, proc.Or))
	return found[0]
}

// callsToABoard is more than a communicator needs to get its board.
const callsToABoard = 20

// warm makes enough calls for that.
func (m member) warm() member {
	for range callsToABoard {
		m.Must(coll.Barrier(m.Ctx, m.comm))
	}
	return m
}

// usesBoard reports whether a barrier takes no message through shared memory.
func (m member) usesBoard() bool {
	before := m.Job.Stats().Transports["shm"].MessagesSent
	m.Must(coll.Barrier(m.Ctx, m.comm))
	return !m.anywhere(m.Job.Stats().Transports["shm"].MessagesSent != before)
}

func (m member) mustUseBoard() {
	if board.Supported && !m.usesBoard() {
		m.Fatalf("the communicator has no board")
	}
}

// nothingWaits checks that no message could be received.
func (m member) nothingWaits() {
	status, found, err := m.comm.Iprobe(proc.AnySource, proc.AnyTag)
	m.Must(err)
	if found {
		m.Fatalf("a stray message waits: %+v", status)
	}
}

func (m member) wait(req *proc.Request) { m.Must(waitFor(m.Ctx, req)) }

func waitFor(ctx context.Context, req *proc.Request) error {
	_, err := req.Wait(ctx)
	return err
}

// difference returns nil if the slices are equal.
func difference[T comparable](got, want []T) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d elements, want %d", len(got), len(want))
	}
	if slices.Equal(got, want) {
		return nil
	}
	i := 0
	for got[i] == want[i] {
		i++
	}
	return fmt.Errorf("element %d of %d is %v, want %v", i, len(got), got[i], want[i])
}

// lost returns nil if err says that the world rank has left, or else died.
func lost(err error, rank int, left bool) error {
	if peer, ok := errors.AsType[*proc.PeerError](err); !ok || peer.Rank != rank || errors.Is(err, proc.ErrLeft) != left {
		return fmt.Errorf("got error %q, want a PeerError for rank %d with ErrLeft %t", fmt.Sprint(err), rank, left)
	}
	return nil
}
