// Package rpc lets the ranks of a communicator call each other: a request goes to a named handler
// on one rank, and its reply comes back.
//
// Any number of goroutines may call at once, to any rank, their own included. Handlers run at the
// same time as each other, in no particular order, and with no call by their rank's program. A
// rank that dies or leaves fails only the calls to it.
//
// # Limits
//
// A rank bounds its running handlers and the requests that it holds, and callers wait in
// [Endpoint.Call] for room. It starts no handler for a rank that has yet to read a share of replies. A call that a handler makes with its own context, or with one derived
// from that, is nested one deeper than the handler's. Each depth has limits of its own, so
// handlers that call other ranks never wait for each other's places. The deepest is 1,000.
package rpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/pt2pt"
	"github.com/weft/weft/internal/service"
	"github.com/weft/weft/proc"
)

// MaxBytes is the limit of a request and of a reply, 256 MiB. A longer one gives [proc.ErrCount].
const MaxBytes = service.MaxBytes

// A Handler answers a request from a rank of the endpoint's communicator. It may block, and may
// keep the request. The reply is read after it returns, and must not be changed any more.
//
// The context has the caller's deadline, and the values of the one that [Open] was given. It ends
// when the caller gives up or dies, and when the handler returns.
type Handler func(ctx context.Context, from int, request []byte) (reply []byte, err error)

// Endpoint is one rank's end of the calls among the members of a communicator.
type Endpoint service.Endpoint

func (e *Endpoint) inner() *service.Endpoint { return (*service.Endpoint)(e) }

// An Option changes a limit of one rank's endpoint.
type Option func(*service.Config)

// WithMaxHandlers sets how many handlers may run at once. The default is 1,024.
func WithMaxHandlers(n int) Option { return func(c *service.Config) { c.MaxHandlers = n } }

// WithQueueBytes sets how many bytes of unanswered requests the rank holds, 32 MiB by default.
// Each member has an equal share, of at least 1 KiB. A request counts as 256 bytes more than it
// is, and a long one as only half a share, so each member can always send one of any length.
func WithQueueBytes(n int) Option { return func(c *service.Config) { c.QueueBytes = n } }

// Open begins to serve the handlers, each under its method's name. It is collective. The ranks may
// have different handlers, or none. The endpoint is apart from c, and outlasts it.
//
// A handler may run before the caller has stored the result, so one that calls other ranks gets
// the endpoint from [FromContext].
func Open(ctx context.Context, c *proc.Comm, handlers map[string]Handler, opts ...Option) (*Endpoint, error) {
	if c == nil {
		return nil, pt2pt.ErrNil
	}
	cfg := service.Config{Handlers: map[string]service.Handler{}, MaxHandlers: 1024, QueueBytes: 32 << 20}
	for name, handler := range handlers {
		cfg.Handlers[name] = handler
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&cfg)
		}
	}
	ep, err := service.Open(ctx, (*pt2pt.Comm)(c), cfg)
	if err != nil {
		return nil, err
	}
	ep.Serve()
	return (*Endpoint)(ep), nil
}

// FromContext returns the endpoint of the handler that ctx was given to or derived from, or nil.
func FromContext(ctx context.Context) *Endpoint { return (*Endpoint)(service.EndpointOf(ctx)) }

// Call has a rank run the handler of a method, and returns the reply, which is the caller's to keep.
//
// The handler's error or panic gives a *[HandlerError], a method that the rank lacks [ErrMethod],
// and a rank that has gone a *[proc.PeerError]. If the context ends first, Call returns at once, the
// handler's context ends too, and its reply is dropped. A handler runs at most once for a call, but
// may have run although the call fails.
func (e *Endpoint) Call(ctx context.Context, rank int, method string, request []byte) ([]byte, error) {
	if e == nil {
		return nil, errNil
	}
	reply, err := e.inner().Call(ctx, rank, method, request)
	if err != nil {
		return nil, e.wrap(rank, method, err)
	}
	return reply, nil
}

func (e *Endpoint) wrap(rank int, method string, err error) error {
	if f, ok := errors.AsType[*service.Failure](err); ok {
		err = &HandlerError{Text: f.Text, Panicked: f.Panicked, matches: f.Matches}
	}
	return e.inner().Comm().Wrap(fmt.Sprintf("Call of %q on rank %d", method, rank), err)
}

// Close is collective. The rank goes on serving, and may go on calling, until every member that
// has neither died nor left has entered Close. From then on only its handlers' nested calls may
// begin, and others give [proc.ErrClosed]. Close returns once the calls under way on all ranks are over, and every
// handler of this one has returned.
//
// If the context ends first, the endpoint is closed all the same: its calls and those to it give
// ErrClosed, and its handlers' contexts end. Closing the job ends its calls and those contexts too,
// and waits for no handler.
func (e *Endpoint) Close(ctx context.Context) error {
	if e == nil {
		return errNil
	}
	return e.inner().Comm().Wrap("Endpoint.Close", e.inner().Close(ctx))
}
