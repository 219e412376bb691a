package proc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weft/weft/internal/base/clock"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/pt2pt"
)

// Job is one rank's membership of a job.
type Job pt2pt.Membership

func (j *Job) inner() *pt2pt.Membership { return (*pt2pt.Membership)(j) }

// Job returns the job that c belongs to, or nil if c is nil. So a function under [Main] can
// reach [Job.Stats].
func (c *Comm) Job() *Job {
	if c == nil {
		return nil
	}
	return (*Job)(c.inner().Endpoint().Membership())
}

// Init joins the job that the options or the environment describe, and returns
// when every rank has. With neither, it is a job of one rank; with only some of
// the settings, it is an error. The context bounds only the joining.
//
// A program that a rank starts while it is in its job inherits the rank's variables, but
// does not take its place: it too is a job of one rank.
func Init(ctx context.Context, opts ...Option) (*Job, error) {
	if clock.Faked() {
		return nil, fmt.Errorf("weft: Init: %w inside a synctest bubble, whose clock stands still while a rank waits on real sockets", errors.ErrUnsupported)
	}
	given := settings.OfProcess()
	for _, opt := range opts {
		if opt != nil {
			opt(given)
		}
	}
	s, err := given.Resolve()
	if err != nil {
		return nil, fmt.Errorf("weft: Init: %w", err)
	}
	job, err := join(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("weft: rank %d: Init: %w", s.Rank, err)
	}
	return job, nil
}

// World returns the communicator of all the job's ranks.
func (j *Job) World() *Comm { return (*Comm)(j.inner().World()) }

// Close leaves the job. Pending calls and requests fail with [ErrClosed]. Close
// returns once every live peer holds every completed send, so the process may
// exit straight away; it does not wait for peers to receive them or to close.
//
// If the context ends first, what is undelivered is dropped, and peers see this
// rank die. Close may be called again, and while other calls are under way.
//
// Under [WithCheck] it also returns an error if checking has found a mistake.
func (j *Job) Close(ctx context.Context) error {
	return j.inner().World().Wrap("Close", j.inner().Leave(ctx))
}

// Report returns this rank's part of a hang report, in lines for people to read: what its
// goroutines wait for and where, what is under way, and the messages that nothing has asked
// for. It stops the process's goroutines for a moment, so it suits a debug page and not a loop.
func (j *Job) Report() string {
	e := j.inner().World().Endpoint().Engine
	return strings.Join(e.Describe().Lines(e.Rank()), "\n") + "\n"
}
