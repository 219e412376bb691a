package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A remoteRank is what the launcher has heard of a rank on another host. Only
// the goroutine that listens to the host uses its flags.
type remoteRank struct {
	exited, cleared bool
	closed          [outputChannels]bool
	recordBytes     int64

	streams [outputChannels]stream // only their tags and identities count
	output  sync.WaitGroup         // done when its last line has been written
}

// start makes the host's ranks members of c, and has the agent start them.
func (h *host) start(c *processSet, root string) {
	for rank, r := range h.ranks {
		for i := range r.streams {
			r.streams[i].tag = h.job.tag(rank)
		}
		r.output.Add(outputChannels)
		c.outputs[rank] = &r.output
	}
	c.targets = append(c.targets, h)
	h.uncleared.Store(int32(len(h.ranks)))
	h.link.send(message{Kind: kindStart, Text: root})

	var queues [outputChannels]chan message
	for i, to := range []*sink{channelOut: h.job.out.stdout, channelErr: h.job.out.stderr} {
		// The room beyond the window lets abandon end every stream without waiting.
		queues[i] = make(chan message, windowUnits+len(h.ranks))
		h.job.writers.Go(func() { h.print(queues[i], to) })
	}
	h.job.writers.Go(func() {
		h.abandon(c, queues, h.listen(c, queues))
		for _, queue := range queues {
			close(queue)
		}
	})
}

// listen acts on the agent's reports until the connection ends.
func (h *host) listen(c *processSet, queues [outputChannels]chan message) error {
	defer close(h.answers)
	for {
		m, err := h.link.receive()
		if err != nil {
			return err
		}
		switch r := h.ranks[m.Rank]; {
		case m.Kind == kindTaken:
			h.input.release(m)
		case m.Kind == kindNotice:
			h.printNotice(m.Text)
		case m.Kind == kindReport || m.Kind == kindBlame || m.Kind == kindReplace:
			select {
			case <-h.answers: // Nobody waited for the last one.
			default:
			}
			h.answers <- m
		case m.Kind == kindOutput && r != nil && m.Channel < outputChannels && !r.closed[m.Channel]:
			r.closed[m.Channel] = len(m.Data) == 0
			queues[m.Channel] <- m
		case m.Kind == kindRecord && r != nil && h.job.Profile != "":
			h.storeRecord(r, m)
		case m.Kind == kindEnded && r != nil && !r.exited:
			h.job.writers.Go(func() { // the answer may have to come through this very loop
				h.link.send(message{Kind: kindRestart, Rank: m.Rank, Again: c.restarts.allow(m.exit(h.login.Name), func() {})})
			})
		case m.Kind == kindExited && r != nil && !r.exited:
			r.exited = true
			c.exits <- m.exit(h.login.Name)
		case m.Kind == kindCleared && r != nil && r.exited && !r.cleared:
			r.cleared = true
			h.uncleared.Add(-1)
			c.cleared <- struct{}{}
		default:
			return fmt.Errorf("its agent sent a message of kind %d out of turn", m.Kind)
		}
	}
}

// abandon accounts for whatever the agent had not reported when the connection
// ended with err. After a job that ran its course there is nothing.
func (h *host) abandon(c *processSet, queues [outputChannels]chan message, err error) {
	var running, unheard bool
	for _, rank := range slices.Sorted(maps.Keys(h.ranks)) {
		r := h.ranks[rank]
		for i, closed := range r.closed {
			if !closed {
				unheard = true
				queues[i] <- message{Rank: rank, Channel: channel(i)}
			}
		}
		if !r.exited {
			running = true
			c.exits <- exit{rank: rank, status: statusHostLost, host: h.login.Name, lost: true}
		}
		if !r.cleared {
			c.cleared <- struct{}{}
		}
	}
	// Waiting for ssh comes last, so that the loss is known before its effects.
	err = h.ssh.explain(err)
	if (running || unheard) && !h.ssh.hungUp.Load() {
		h.truncated.Store(!running)
		h.job.writers.Go(func() { h.job.out.say(fmt.Sprintf("lost host %s: %v", h.login.Name, err)) })
	}
}

// print writes one channel of all the host's ranks.
func (h *host) print(queue <-chan message, to *sink) {
	for m := range queue {
		r := h.ranks[m.Rank]
		if len(m.Data) > 0 {
			to.write(&r.streams[m.Channel], m.Data)
		} else {
			r.output.Done()
		}
		h.link.send(receipt(m, to.err() == nil))
	}
}

// signal passes sig to all the host's ranks.
func (h *host) signal(sig syscall.Signal) {
	name := signalName(sig)
	h.link.send(message{Kind: kindSignal, Text: name})
	switch {
	case name == nameOfStop: // The launcher is about to stop too.
		select {
		case <-h.link.flushed():
		case <-h.link.closed:
		case <-time.After(killWait):
		}
	case sig == syscall.SIGKILL:
		time.AfterFunc(agentExitWait, func() {
			if h.uncleared.Load() > 0 {
				h.ssh.drop(errors.New("it did not answer the order to kill its ranks"))
			}
		})
	}
}

// forwardInput sends f to the rank that reads it, until either has had enough.
func (h *host) forwardInput(f *os.File) {
	defer h.input.send(message{Kind: kindInput, Channel: channelIn})
	buf := make([]byte, pieceBytes)
	for f != nil && awaitInput(f, h.link.closed) {
		n, err := f.Read(buf)
		if n > 0 && !h.input.send(message{Kind: kindInput, Channel: channelIn, Data: slices.Clone(buf[:n])}) || err != nil {
			return
		}
	}
}
