package chaos

import (
	"fmt"
	"slices"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/osc"
	"github.com/weft/weft/proc"
)

// Each rank's part of the window holds a payload that origins renumber under an
// exclusive lock, a counter that they add to under a shared one, and a report from
// each origin of how often it has done either.
const (
	payloadAt = 0
	counterAt = payloadAt + slotWords
	reportsAt = counterAt + 1
)

// The words of a report.
const (
	rewrites = iota
	additions
	finishing
	reportWords
)

type windowUser struct {
	*actor
	w       *osc.Window[uint64]
	dice    dice
	reports [][reportWords]uint64 // by target
}

// window returns a strand that alternates locks with fences, until a death breaks the window.
func (a *actor) window() func() {
	u := &windowUser{actor: a, dice: newDice(a.seed, fmt.Sprint("window", a.ID)), reports: make([][reportWords]uint64, a.Size)}
	words := reportsAt + a.Size*reportWords
	var err error
	if newDice(a.seed, "window").oneIn(3) {
		u.w, err = osc.Create(a.Ctx, a.World, make([]uint64, words))
	} else {
		u.w, err = osc.Allocate[uint64](a.Ctx, a.World, words)
	}
	a.Must(err)
	fillPayload(u.w.Local()[payloadAt:counterAt], a.ID, 0)
	a.Must(u.w.Fence(a.Ctx, osc.NoSucceed))
	return func() {
		for finished := false; !finished; {
			var err error
			for i := u.dice.IntN(10); i > 0 && err == nil; i-- {
				err = u.visit(u.dice.IntN(a.Size))
				a.rest(u.dice)
			}
			if err == nil {
				finished, err = u.audit()
			}
			finished = a.lost(err) || finished
		}
		a.lost(u.w.Free(a.Ctx))
	}
}

func (u *windowUser) visit(target int) error {
	kind, change := osc.Shared, u.add
	if u.dice.oneIn(2) {
		kind, change = osc.Exclusive, u.rewrite
	}
	ctx, cancel := u.deadline(u.dice, u.dice.oneIn(3))
	defer cancel()
	if err := u.w.Lock(ctx, kind, target); u.gaveUp(err) {
		return nil
	} else if err != nil {
		return err
	}
	// An Unlock whose context has ended breaks the window, if a fault holds it up for a second.
	// So does a death that resets the target's connections.
	unlockCtx := u.Ctx
	if u.kind == kills && (u.config.Path == testjob.Shm || !slices.Contains(u.victims, target)) {
		unlockCtx = ctx
	}
	buf := make([]uint64, slotWords)
	return inTurn(
		func() error { return u.w.Get(target, payloadAt, buf) },
		func() error {
			if err := u.w.Flush(ctx, target); !u.gaveUp(err) {
				return err
			}
			return u.w.Flush(u.Ctx, target)
		},
		func() error { return change(target, checkPayload(u.Rank, buf, target)) },
		func() error { return u.w.Unlock(unlockCtx, target) },
	)
}

func (u *windowUser) rewrite(target int, number uint64) error {
	u.reports[target][rewrites]++
	return u.w.Put(target, payloadAt, newPayload(slotWords-minPayloadWords, target, number+1))
}

func (u *windowUser) add(target int, _ uint64) error {
	u.reports[target][additions]++
	if u.dice.oneIn(2) {
		return u.w.Accumulate(target, counterAt, []uint64{1}, proc.Sum)
	}
	_, err := u.w.FetchAndOp(u.Ctx, target, counterAt, 1, proc.Sum)
	return err
}

// audit compares this rank's memory with what the origins say that they have done to
// it, and reports whether all are ready to finish.
func (u *windowUser) audit() (finished bool, err error) {
	if err := u.w.Fence(u.Ctx); err != nil {
		return false, err
	}
	calm := u.calm.Load()
	for target := range u.reports {
		if calm {
			u.reports[target][finishing] = 1
		}
		if err := u.w.Put(target, reportsAt+u.ID*reportWords, u.reports[target][:]); err != nil {
			return false, err
		}
	}
	if err := u.w.Fence(u.Ctx); err != nil {
		return false, err
	}
	var total [reportWords]uint64
	local := u.w.Local()
	for i, word := range local[reportsAt:] {
		total[i%reportWords] += word
	}
	expect(u.Rank, local[payloadAt:counterAt], u.ID, total[rewrites])
	if local[counterAt] != total[additions] {
		u.Fatalf("the counter is %d after %d additions", local[counterAt], total[additions])
	}
	return total[finishing] == uint64(u.Size), u.w.Fence(u.Ctx, osc.NoSucceed)
}
