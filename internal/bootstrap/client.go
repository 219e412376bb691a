package bootstrap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/bootstrap/network"
	"github.com/weft/weft/tcp"
)

// Ranks start in any order, so a failed dial is tried again, soon at first.
const (
	firstRetry = time.Millisecond
	lastRetry  = 250 * time.Millisecond
	dialTime   = 5 * time.Second
)

const noRejoining = "if the job has formed already, a rank that is started again cannot rejoin it"

// Config says which job to join, and as whom.
type Config struct {
	Root       string
	Rank, Size int
	Generation int // of an elastic job
	Secret     []byte
	Network    network.Policy
	Served     bool // a Server listens at Root already; otherwise rank 0 starts one
	Logger     *slog.Logger

	warnAfter time.Duration // only tests set it, in place of FirstWarning
}

func (c Config) firstWarning() time.Duration { return cmp.Or(c.warnAfter, FirstWarning) }

// Session is one rank's part in the forming of a job.
type Session struct {
	// Job is a random name that every rank of this job, and no other, is given.
	Job []byte

	cfg    Config
	conn   *tcp.Conn
	server *Server // on rank 0, unless a launcher serves
	over   bool    // the meeting has failed, and there is nobody left to tell
}

// Join returns once every rank of the job has come.
func Join(ctx context.Context, cfg Config) (*Session, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	s := &Session{cfg: cfg}
	if err := s.join(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) join(ctx context.Context) (err error) {
	cfg := s.cfg
	addresses := network.Split(cfg.Root)
	if cfg.Rank == 0 && !cfg.Served {
		if s.server, err = ServeAtRoot(cfg, nil); err != nil {
			return err
		}
		// Rank 0 tries the name first, so that a second one elsewhere is found out.
		addresses = append(addresses, s.server.Near()...)
	}
	if s.conn, err = s.dial(ctx, addresses); err != nil {
		return err
	}
	r, err := s.ask(ctx, &request{Rank: cfg.Rank, Size: cfg.Size, Generation: cfg.Generation})
	if err != nil {
		return err
	}
	s.Job = r.Job
	return nil
}

// ServeAtRoot starts the server that rank 0 runs. Roster is that of its ServerConfig.
func ServeAtRoot(cfg Config, roster func(*tcp.Conn)) (*Server, error) {
	place := serverFor(cfg, network.Split(cfg.Root)[0])
	place.Roster = roster
	s, err := Serve(place)
	if err != nil {
		return nil, fmt.Errorf("listening at WEFT_ROOT, as rank 0 does (is there another rank 0, or another job?): %w", err)
	}
	return s, nil
}

// serverFor returns the server that rank 0 runs. Unless the root is plainly loopback
// it listens for other hosts, whatever the name resolves to here: that may be
// loopback, or nothing yet.
func serverFor(cfg Config, root string) ServerConfig {
	server := ServerConfig{Size: cfg.Size, Secret: cfg.Secret, Network: cfg.Network}
	host, port, _ := net.SplitHostPort(root) // the settings have checked it
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || strings.EqualFold(host, "localhost") {
		server.Address = root
	} else {
		server.Remote = true
		server.Port, _ = strconv.Atoi(port)
	}
	return server
}

// isFinal reports whether every address has given an answer that will not change.
func isFinal(err error) bool {
	failures, _ := errors.AsType[network.DialErrors](err)
	return !slices.ContainsFunc(failures, func(err error) bool { return !network.Rejected(err) })
}

// dialOnce also reports whether a failure is one that trying again cannot mend.
func dialOnce(ctx context.Context, cfg Config, addresses []string) (c *tcp.Conn, final bool, err error) {
	c, err = network.DialNames(ctx, addresses, dialTime, tcp.Config{Secret: cfg.Secret, TLS: cfg.Network.TLS})
	_, mismatch := errors.AsType[*tcp.MismatchError](err)
	switch {
	case err == nil:
		return c, false, nil
	case errors.Is(err, tcp.ErrSecret) && isFinal(err):
		return nil, true, fmt.Errorf("wrong WEFT_SECRET, or another job at WEFT_ROOT: %w", err)
	case mismatch || isFinal(err) || network.Exhausted(err):
		return nil, true, fmt.Errorf("at WEFT_ROOT: %w", err)
	}
	return nil, false, err
}

// DialRoster tries once to reach the roster of the server at cfg.Root. Final says that a failure is
// one that trying again cannot mend.
func DialRoster(ctx context.Context, cfg Config) (c *tcp.Conn, final bool, err error) {
	c, final, err = dialOnce(ctx, cfg, network.Split(cfg.Root))
	if err == nil {
		_ = send(c, &request{ForRoster: true}) // if this fails, so does the caller's first read
	}
	return c, final, err
}

func (s *Session) dial(ctx context.Context, addresses []string) (*tcp.Conn, error) {
	var last error
	var failure atomic.Pointer[string] // the text of last, for the warnings' goroutine
	failure.Store(new("no answer yet"))
	defer WhileWaiting(s.cfg.firstWarning(), func(waited time.Duration) {
		s.cfg.Logger.Warn("still waiting for rank 0 to listen at WEFT_ROOT; it may not have started, or "+noRejoining,
			"root", s.cfg.Root, "waited", waited, "error", *failure.Load())
	})()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		c, final, err := dialOnce(ctx, s.cfg, addresses)
		if err == nil || final {
			return c, err
		}
		if last == nil || ctx.Err() == nil {
			last = err
			failure.Store(new(err.Error()))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; missing rank 0, at WEFT_ROOT %s (%s): %s", context.Cause(ctx), s.cfg.Root, noRejoining, last.Error())
		}
	}
}

// LocalAddr returns this rank's address on its connection to the server: one
// that is known to reach at least that far.
func (s *Session) LocalAddr() *net.TCPAddr { return s.conn.NetConn().LocalAddr().(*net.TCPAddr) }

// Exchange holds one round: it gives this rank's part, and returns every
// rank's in rank order. All ranks must agree on which round is the last.
func Exchange[T any](ctx context.Context, s *Session, part T, last bool) ([]T, error) {
	raw, err := json.Marshal(part)
	if err != nil {
		return nil, err
	}
	r, err := s.ask(ctx, &request{Part: raw, Last: last})
	if err != nil {
		return nil, err
	}
	if len(r.Parts) != s.cfg.Size {
		return nil, fmt.Errorf("the meeting point answered for %d ranks of %d", len(r.Parts), s.cfg.Size)
	}
	parts := make([]T, len(r.Parts))
	for rank, raw := range r.Parts {
		if err := json.Unmarshal(raw, &parts[rank]); err != nil {
			return nil, fmt.Errorf("malformed rendezvous message from rank %d: %w", rank, err)
		}
	}
	return parts, nil
}

// ask makes a request and waits for its reply. If ctx ends first it gives up
// aloud, which makes the server say who is missing.
func (s *Session) ask(ctx context.Context, q *request) (*reply, error) {
	_ = send(s.conn, q) // if this fails so does the read, unless a reason is waiting there
	gaveUp := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(gaveUp)
		s.giveUp(context.Cause(ctx))
	})
	stopAsking := WhileWaiting(s.cfg.firstWarning(), func(time.Duration) {
		_ = send(s.conn, &request{WhoIsMissing: true, OneLog: s.cfg.Served}) // as above
	})
	r, err := s.receive()
	stopAsking()
	if !stop() {
		<-gaveUp
	}
	s.over = err != nil || r.Failure != nil
	switch {
	case err == nil && r.Failure == nil:
		return r, nil
	case ctx.Err() != nil && err == nil:
		return nil, fmt.Errorf("%w: %w", ctx.Err(), r.Failure.err())
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil:
		return nil, r.Failure.err()
	case s.cfg.Served:
		return nil, fmt.Errorf("lost the launcher while the job was forming: %w", err)
	}
	return nil, lostRoot(err)
}

// receive reads a reply. A failure that names a rank outside the job keeps only its
// reason, since programs use a PeerError's rank as an index.
func (s *Session) receive() (*reply, error) {
	r, err := receive[reply](s.conn, maxReplyBytes)
	for ; err == nil && r.Missing != ""; r, err = receive[reply](s.conn, maxReplyBytes) {
		text := "still waiting for other ranks; they may be slow or stopped"
		if s.Job == nil {
			text = "still waiting for other ranks to join; they may not have called Init, or " + noRejoining
		}
		s.cfg.Logger.Warn(text, "missing", r.Missing)
	}
	if err == nil && r.Failure != nil && !isRank(r.Failure.Dead, s.cfg.Size) {
		r.Failure.Dead = nil
	}
	return r, err
}

func (s *Session) giveUp(cause error) {
	_ = s.conn.NetConn().SetDeadline(time.Now().Add(lingerTime))
	q := &request{GiveUp: cause.Error()}
	if gone, ok := errors.AsType[*errs.PeerError](cause); ok {
		q.Dead = &gone.Rank
	}
	_ = send(s.conn, q) // failing that, the others see this rank die
}

// Abandon tells the other ranks why this one cannot go on, and returns the error to
// report. That is cause, unless it blames a rank that only gave up because of another's death.
func (s *Session) Abandon(cause error) error {
	if s.over {
		return cause
	}
	s.giveUp(cause)
	r, err := s.receive() // the answer shows that all were told
	gone, blames := errors.AsType[*errs.PeerError](cause)
	switch {
	case !blames:
	case err == nil && r.Failure != nil && (r.Failure.Dead == nil || *r.Failure.Dead != gone.Rank):
		return r.Failure.err()
	case err != nil && !s.cfg.Served && !errors.Is(err, os.ErrDeadlineExceeded):
		return lostRoot(err)
	}
	return cause
}

func lostRoot(err error) error {
	return &errs.PeerError{Rank: 0, Err: fmt.Errorf("its connection ended while the job was forming: %w", err)}
}

// Close ends the session.
func (s *Session) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	if s.server != nil {
		s.server.Close()
	}
}
