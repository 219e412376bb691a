package launch

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"github.com/weft/weft/internal/hang"
	"github.com/weft/weft/internal/roster"
)

const (
	// answerWait is how long the ranks have to answer the rendezvous, and
	// relayWait how much longer their answers may take to reach the user.
	answerWait = 2 * time.Second
	relayWait  = 2 * time.Second
)

// An observer is the rendezvous, here or on the first host, which stays in touch
// with every rank that has joined. Its methods are those of [roster.Server].
type observer interface {
	Report(ctx context.Context, final bool) []string
	Blame(ctx context.Context, rank int) (cause int, ok bool)
	Replace(ctx context.Context, e exit) bool
}

// A localObserver is a rendezvous in this process.
type localObserver struct{ server *roster.Server }

func (w localObserver) Report(ctx context.Context, final bool) []string {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	return w.server.Report(ctx, final)
}

func (w localObserver) Blame(ctx context.Context, rank int) (int, bool) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	return w.server.Blame(ctx, rank)
}

func (w localObserver) Replace(_ context.Context, e exit) bool {
	how := roster.Succeeded
	if e.signal != 0 {
		how = roster.Killed
	} else if e.failed() {
		how = roster.Failed
	}
	return w.server.Replace(e.rank, how)
}

// Report implements observer for the first host. It returns nil if that is silent.
func (h *host) Report(ctx context.Context, final bool) []string {
	return h.ask(ctx, message{Kind: kindReport, Final: final}).Texts
}

// Blame implements observer for the first host.
func (h *host) Blame(ctx context.Context, rank int) (int, bool) {
	answer := h.ask(ctx, message{Kind: kindBlame, Rank: rank})
	return answer.Rank, answer.Kind == kindBlame && answer.Rank != rank && answer.Rank >= 0 && answer.Rank < h.job.Ranks
}

// Replace implements observer for the first host.
func (h *host) Replace(ctx context.Context, e exit) bool {
	return h.ask(ctx, e.message(kindReplace)).Again
}

// ask returns the agent's answer to a question, or the zero message.
func (h *host) ask(ctx context.Context, question message) message {
	h.asking.Lock()
	defer h.asking.Unlock()
	h.questions++
	question.Serial = h.questions
	h.link.send(question)
	for {
		select {
		case answer, open := <-h.answers:
			if !open || answer.Serial == question.Serial {
				return answer
			}
		case <-ctx.Done():
			return message{}
		}
	}
}

// answer is the agent's side of ask.
func (a *agent) answer(m message) {
	w := localObserver{a.server}
	switch ctx := context.Background(); m.Kind {
	case kindReport:
		m.Texts = w.Report(ctx, m.Final)
	case kindReplace:
		m.Again = w.Replace(ctx, m.exit(""))
	default:
		if cause, ok := w.Blame(ctx, m.Rank); ok {
			m.Rank = cause
		}
	}
	a.link.send(m)
}

// printReport prints what each rank is waiting for. The channel is closed once that is
// done or has taken too long, as it does behind a stalled reader.
func (c *processSet) printReport(ctx context.Context, heading string, final bool) <-chan struct{} {
	ended := maps.Clone(c.ended)
	ctx, done := context.WithTimeout(ctx, answerWait+relayWait)
	c.job.writers.Go(func() {
		defer done()
		texts := c.observer.Report(ctx, final)
		if len(texts) == 0 {
			c.job.out.say(heading + "\n" + noticePrefix + "the host of rank 0, which would ask them, does not answer")
			return
		}
		parts := make([]hang.Part, len(texts))
		for rank, text := range texts {
			if e, ok := ended[rank]; ok && len(texts) == c.job.Ranks { // or else they are a smaller generation's
				text = e.how()
			}
			parts[rank] = hang.Decode(cmp.Or(text, "has not called Init, or has left the job"))
		}
		c.job.out.say(heading + "\n" + noticePrefix + strings.Join(hang.Report(parts), "\n"+noticePrefix))
	})
	return ctx.Done()
}

// trace follows a failure back through the ranks that have named another's death as
// their reason. It returns the earliest, and the rank that even this one blames, or
// a negative number: one whose own status is unknown, or was 0.
func (c *processSet) trace(ctx context.Context, failure exit) (first exit, lost int) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWait+relayWait)
	defer cancel()
	for seen := map[int]bool{}; !failure.lost; {
		seen[failure.rank] = true
		rank, ok := c.observer.Blame(ctx, failure.rank)
		if !ok || seen[rank] {
			break
		}
		cause := c.ended[rank]
		if !cause.failed() || cause.signalled {
			return failure, rank
		}
		failure = cause
	}
	return failure, -1
}
