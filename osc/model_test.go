package osc_test

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// A program is a random series of epochs. Every rank makes up all of it from the same
// seed, carries out its own operations, and applies everyone's to a model.
//
// In each epoch a part is cut into zones, one for each origin, so that the result
// does not depend on how the origins interleave.
type program[T comparable] struct {
	*rank
	w      *window[T]
	rng    *rand.Rand
	values []T // random ones, of which buffers are made
	suits  arithmetic[T]
	parts  [][]T // the model

	style  epochStyle
	checks []func() // of results, for when the epoch has ended
}

// A touch is how an element has been accessed since the last flush. Accesses may
// overlap only if they are all reads or all updates.
type touch uint8

const (
	untouched touch = iota
	wasWritten
	wasRead
	wasUpdated
)

// A zone is the elements of a target that one origin has to itself for an epoch.
type zone[T any] struct {
	origin, target, first int
	model                 []T
	touches               []touch
}

func runProgram[T comparable](r *rank, seed uint64, n, epochs int, suits arithmetic[T], random func(*rand.Rand) T) {
	p := &program[T]{rank: r, w: newWindow[T](r, n+r.ID), rng: rand.New(rand.NewPCG(seed, 0)), suits: suits}
	for range 2*n + 16 {
		p.values = append(p.values, random(p.rng))
	}
	for target := range r.Size {
		p.parts = append(p.parts, p.buffer(n+target))
	}
	copy(p.w.mem, p.parts[r.ID])
	for epoch := range epochs {
		p.style, p.checks = epochStyles[p.rng.IntN(len(epochStyles))], nil
		p.w.during(p.style, p.epoch)
		equal(r, fmt.Sprintf("seed %d, epoch %d: the window of %T", seed, epoch, p.values), p.w.mem, p.parts[r.ID])
		for _, check := range p.checks {
			check()
		}
	}
	p.w.free()
}

func (p *program[T]) buffer(n int) []T {
	return slices.Clone(p.values[p.rng.IntN(len(p.values)-n+1):][:n])
}

func (p *program[T]) epoch() {
	var zones []*zone[T]
	for target, part := range p.parts {
		first := 0
		for i, origin := range p.rng.Perm(p.Size) {
			n := len(part) - first
			if i < p.Size-1 {
				n = 1 + p.rng.IntN(n-p.Size+i+1)
			}
			zones = append(zones, &zone[T]{origin, target, first, part[first:][:n], make([]touch, n)})
			first += n
		}
	}
	for range 4 * len(zones) {
		p.operate(zones[p.rng.IntN(len(zones))])
	}
}

// shape returns a layout that picks count of the first room elements, and those that
// it picks. It is nil one time in three.
func (p *program[T]) shape(count, room int) (*proc.Layout, []int) {
	picks := make([]int, 0, count)
	length := 1 + p.rng.IntN(min(count, 9))
	switch p.rng.IntN(3) {
	case 0:
		return nil, sequence(0, count)
	case 1:
		for count%length != 0 {
			length--
		}
		blocks := count / length
		stride := length + p.rng.IntN(room/blocks-length+1)
		skip := p.rng.IntN(stride - length + 1)
		for k := range count {
			picks = append(picks, k/length*stride+skip+k%length)
		}
		if skip == 0 {
			return p.layout(proc.Strided(blocks, length, stride)), picks
		}
		return p.layout(proc.Subarray([]int{blocks, stride}, []int{blocks, length}, []int{0, skip})), picks
	}
	var offsets, lengths []int
	for at, left := 0, count; left > 0; {
		at += p.rng.IntN(min(room-at-left, 3) + 1)
		n := min(left, p.rng.IntN(length*length+1))
		offsets, lengths, at, left = append(offsets, at), append(lengths, n), at+n, left-n
	}
	p.rng.Shuffle(len(offsets), func(i, j int) {
		offsets[i], offsets[j], lengths[i], lengths[j] = offsets[j], offsets[i], lengths[j], lengths[i]
	})
	for i, offset := range offsets {
		for k := range lengths[i] {
			picks = append(picks, offset+k)
		}
	}
	return p.layout(proc.Indexed(offsets, lengths)), picks
}

// claim notes an access, after a flush if it needs one. It reports false if the
// epoch has no flush.
func (p *program[T]) claim(z *zone[T], at int, picks []int, how touch) bool {
	if slices.ContainsFunc(picks, func(i int) bool {
		was := z.touches[at+i]
		return was != untouched && (was != how || how == wasWritten)
	}) {
		if !p.style.passive() {
			return false
		}
		clear(z.touches)
		if z.origin == p.ID {
			p.Must(p.w.Flush(p.Ctx, z.target))
		}
	}
	for _, i := range picks {
		z.touches[at+i] = how
	}
	return true
}

// A move is the arguments of one operation. Near is its layout here, and far at the target.
type move[T any] struct {
	target, disp int
	how          touch
	op           proc.Op
	buf, result  []T
	near, far    *proc.Layout
	request      bool
}

// operate makes up one operation in a zone.
func (p *program[T]) operate(z *zone[T]) {
	count := 1 + p.rng.IntN(min(len(z.model), []int{1, 40, math.MaxInt}[p.rng.IntN(3)]))
	at := p.rng.IntN(len(z.model) - count + 1)
	m := move[T]{target: z.target, disp: p.w.at(z.target, z.first+at), how: wasWritten + touch(p.rng.IntN(2))}
	if len(p.suits) > 0 && p.rng.IntN(2) == 0 {
		for m.how = wasUpdated; p.suits[m.op] == nil; {
			m.op = updatingOps[p.rng.IntN(len(updatingOps))]
		}
	}
	m.request = p.style.passive() && p.rng.IntN(2) == 0
	here, there := sequence(0, count), sequence(0, count)
	if p.rng.IntN(2) == 0 {
		m.near, here = p.shape(count, 2*count)
		m.far, there = p.shape(count, len(z.model)-at)
	} else if m.how == wasUpdated && p.rng.IntN(2) == 0 {
		m.result = make([]T, count)
	}
	m.buf = p.buffer(slices.Max(here) + 1)
	if !p.claim(z, at, there, m.how) {
		return
	}

	wantBuf, earlier, combine := slices.Clone(m.buf), make([]T, len(m.result)), p.suits[m.op]
	for k, i := range here {
		element := &z.model[at+there[k]]
		switch m.how {
		case wasWritten:
			*element = m.buf[i]
		case wasRead:
			wantBuf[i] = *element
		default:
			if m.result != nil {
				earlier[k] = *element
			}
			*element = combine(*element, m.buf[i])
		}
	}
	if z.origin == p.ID {
		p.issue(m)
		p.checks = append(p.checks, func() {
			equal(p.rank, "an operation's buffer", m.buf, wantBuf)
			equal(p.rank, "an operation's earlier values", m.result, earlier)
		})
	}
}

// issue carries out a move by the plainest call that can.
func (p *program[T]) issue(m move[T]) {
	var err error
	var request *proc.Request
	switch w, plain := p.w, m.near == nil && m.far == nil; {
	case !plain && m.how == wasWritten:
		err = w.PutLayout(m.target, m.disp, m.far, m.buf, m.near)
	case !plain && m.how == wasRead:
		err = w.GetLayout(m.target, m.disp, m.far, m.buf, m.near)
	case !plain:
		err = w.AccumulateLayout(m.target, m.disp, m.far, m.buf, m.near, m.op)
	case m.how == wasWritten && m.request:
		request = w.Rput(m.target, m.disp, m.buf)
	case m.how == wasWritten:
		err = w.Put(m.target, m.disp, m.buf)
	case m.how == wasRead && m.request:
		request = w.Rget(m.target, m.disp, m.buf)
	case m.how == wasRead:
		err = w.Get(m.target, m.disp, m.buf)
	case m.result == nil && m.request:
		request = w.Raccumulate(m.target, m.disp, m.buf, m.op)
	case m.result == nil:
		err = w.Accumulate(m.target, m.disp, m.buf, m.op)
	case m.request:
		request = w.RgetAccumulate(m.target, m.disp, m.buf, m.result, m.op)
	case len(m.result) == 1:
		m.result[0], err = w.FetchAndOp(p.Ctx, m.target, m.disp, m.buf[0], m.op)
	default:
		err = w.GetAccumulate(m.target, m.disp, m.buf, m.result, m.op)
	}
	p.Must(err)
	if request != nil {
		p.checks = append(p.checks, func() { p.Must(p.outcome(request)) })
	}
}

func TestRandomProgramsAgreeWithASequentialModel(t *testing.T) {
	seeds := uint64(1)
	if testjob.Long() {
		seeds = 20
	}
	eachWindowAndProcesses(t, 3, func(r *rank) {
		// Each variant on each path gets programs of its own.
		base := uint64(crc32.ChecksumIEEE(fmt.Append(nil, r.Config, r.variant))) << 16
		for i := range seeds {
			seed := base + 8*i
			runProgram(r, seed, 300, 4, bitwise[int64](), (*rand.Rand).Int64)
			runProgram(r, seed+1, 700, 2, bitwise[uint8](), func(rng *rand.Rand) uint8 { return uint8(rng.Uint32()) })
			runProgram(r, seed+2, 100, 2, located[int16](), func(rng *rand.Rand) proc.Loc[int16] {
				return proc.Loc[int16]{Value: int16(rng.IntN(4)), Index: rng.Int64()}
			})
			runProgram(r, seed+3, 300, 2, nil, func(rng *rand.Rand) [3]byte {
				return [3]byte{byte(rng.Uint32()), byte(rng.Uint32()), byte(rng.Uint32())}
			})
			// One of these outgrows a shrunk frame, and a zone of them a default one.
			runProgram(r, seed+4, 3*streamedCount[[2501]byte](r), 2, nil, func(rng *rand.Rand) (v [2501]byte) {
				for i := 0; i < len(v); i += 100 {
					v[i] = byte(rng.Uint32())
				}
				return v
			})
		}
	})
}
