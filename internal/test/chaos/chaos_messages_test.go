package chaos

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/proc"
)

// Each ordered pair of ranks has a stream of messages, numbered by the sends that
// have succeeded. So a withdrawn message that arrives anyway shows as a double.
const (
	dataTags = 3
	lastTag  = dataTags // ends a stream
)

func (a *actor) send(peer int) {
	d := newDice(a.seed, fmt.Sprint("send", a.ID, peer))
	var sent uint64
	next := func() []uint64 {
		if a.kind.slow() && d.oneIn(2) { // so that the fault meets a long message
			return newPayload(longWords(a.config), a.ID, sent)
		}
		return newPayload(d.upTo(longWords(a.config)), a.ID, sent)
	}
	for !a.calm.Load() {
		var err error
		if d.oneIn(4) {
			burst := make([]*proc.Request, 1+d.IntN(8))
			for i := range burst {
				start := proc.Isend[uint64]
				if d.oneIn(4) {
					start = proc.Issend[uint64]
				}
				burst[i] = start(a.World, peer, d.IntN(dataTags), next())
				sent++
			}
			err = proc.WaitAll(a.Ctx, burst...)
		} else {
			send := proc.Send[uint64]
			if d.oneIn(3) {
				send = proc.Ssend[uint64]
			}
			buf := next()
			ctx, cancel := a.deadline(d, d.oneIn(3))
			if err = send(ctx, a.World, peer, d.IntN(dataTags), buf); err == nil {
				sent++
			}
			cancel()
			clear(buf) // which tears the message, if the library still reads it
		}
		if !a.gaveUp(err) && a.lost(err) {
			return
		}
		a.rest(d)
	}
	a.lost(proc.Send(a.Ctx, a.World, peer, lastTag, next()))
}

func (a *actor) receive() {
	d := newDice(a.seed, fmt.Sprint("receive", a.ID))
	received, open := make([]uint64, a.Size), d.Perm(a.Size)
	end := func(source int) { open = slices.DeleteFunc(open, func(rank int) bool { return rank == source }) }
	buf := make([]uint64, minPayloadWords+longWords(a.config))
	for len(open) > 0 {
		source := open[d.IntN(len(open))]
		// The rank's own stream lasts until the calm. After it, AnySource may have nothing to wait for.
		if d.oneIn(2) && !a.calm.Load() {
			source = proc.AnySource
		}
		got, status, err := a.receiveOne(d, source, buf)
		gone, isGone := errors.AsType[*proc.PeerError](err)
		switch {
		case err == nil:
			// A rank's unfinished sends die with it, though later ones may have arrived whole.
			if slices.Contains(a.victims, status.Source) && a.World.Err(status.Source) != nil {
				received[status.Source] = max(received[status.Source], checkPayload(a.Rank, got, status.Source))
			}
			expect(a.Rank, got, status.Source, received[status.Source])
			received[status.Source]++
			if status.Tag == lastTag {
				end(status.Source)
			}
		case isGone && a.lost(err):
			// The receive may have failed with some of the rank's messages still waiting.
			if _, more, _ := a.World.Iprobe(gone.Rank, proc.AnyTag); !more {
				end(gone.Rank)
			}
		case errors.Is(err, proc.ErrTruncated), !a.gaveUp(err) && !errors.Is(err, proc.ErrCanceled):
			a.Fatalf("%v", err)
		case a.kind.slow():
			a.rest(d)
		}
	}
}

func (a *actor) receiveOne(d dice, source int, buf []uint64) ([]uint64, proc.Status, error) {
	ctx, cancel := a.deadline(d, d.oneIn(3) || a.kind == stall)
	defer cancel()
	switch d.IntN(4) {
	case 0:
		return proc.RecvAlloc[uint64](ctx, a.World, source, proc.AnyTag)
	case 1:
		request := proc.Irecv(a.World, source, proc.AnyTag, buf)
		if _, err := request.Wait(ctx); err != nil {
			request.Cancel()
		}
		status, err := request.Wait(a.Ctx)
		return buf[:status.Count], status, err
	case 2:
		status, err := a.World.Probe(ctx, source, proc.AnyTag)
		if err != nil {
			return nil, status, err
		}
		source = status.Source
	}
	status, err := proc.Recv(ctx, a.World, source, proc.AnyTag, buf)
	return buf[:status.Count], status, err
}
